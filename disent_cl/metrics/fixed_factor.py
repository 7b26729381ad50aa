"""The BetaVAE and FactorVAE scores, which ask which factor a batch holds fixed.

With images held out, the batches for fitting and those for testing come from different images.
The published protocol draws dlib's random numbers in dlib's order. Data that is no grid lacks
most combinations, so there a factor is set to each of its values with equal chance, and the images
are drawn from those that have that value.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from disent_cl.data.datasets import TableData
from disent_cl.data.encoding import encoded
from disent_cl.errors import require_count
from disent_cl.metrics import scaling, uncertainty
from disent_cl.metrics.metric import (
    NUM_TEST,
    NUM_TRAIN,
    Headline,
    Metric,
)
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import NotComputable, Samples, Scores, Split

BATCH = 64
BATCHES_PER_IMAGE = 5  # More would only repeat what few images have to say.

# Batches as what a classifier sees of them, and the factor that each held fixed.
Votes = tuple[np.ndarray, np.ndarray]
Classifier = Callable[[np.ndarray], np.ndarray]


def beta_vae(
    sampler: Sampler,
    batch_size: int = BATCH,
    num_train: int = NUM_TRAIN,
    num_eval: int = NUM_TEST,
) -> Scores:
    """Higgins et al. 2017: a linear classifier sees each code's mean distance within pairs."""
    from disent_cl.metrics.groups_of_images import Groups
    from disent_cl.metrics.logistic import Design, OneVersusRest

    def fit(distances: np.ndarray, fixed: np.ndarray) -> Classifier:
        return OneVersusRest(Design(distances, penalize_intercept=True), fixed).predict

    if sampler.holds_out:
        split = _held_out_split(sampler, num_train, num_eval).standardized()
        read = partial(Groups.mean_distances, batch_size=batch_size)
        return _score_held_out(split, read, fit, num_train, num_eval, sampler.resamples())

    def votes(count: int) -> Votes:
        codes, fixed = _published_batches(sampler, count, batch_size, paired=True)
        pairs = zip(codes, codes, strict=True)
        return np.stack([np.abs(one - other).mean(axis=0) for one, other in pairs]), np.array(fixed)

    train = votes(num_train)
    sampler.random_state.randint(np.iinfo("i").max)  # liblinear drew its seed here.
    return _score_published(sampler, fit(*train), train, votes(num_eval))


def factor_vae(
    sampler: Sampler,
    batch_size: int = BATCH,
    num_train: int = NUM_TRAIN,
    num_eval: int = NUM_TEST,
    num_variance_estimate: int = NUM_TRAIN,
) -> Scores:
    """Kim and Mnih 2018: the code that varies least over a batch votes for a factor."""
    from disent_cl.metrics.groups_of_images import Groups

    if sampler.holds_out:
        split = _held_out_split(sampler, num_train, num_eval)
        codes = split.train.codes
    else:
        images = sampler.data.sample_observations(num_variance_estimate, sampler.random_state)
        batches = (images[start : start + BATCH] for start in range(0, len(images), BATCH))
        codes = np.concatenate(list(encoded(sampler.encode, batches)))
    variances, active = codes.var(axis=0, ddof=1, dtype=np.float64), scaling.is_alive(codes)
    if sampler.options.unit_prior or not sampler.holds_out:
        active &= sampler.options.moves_beside_prior(variances)
    if not active.any():
        reason = "no code varies by prune_dims.threshold, which is meant for a VAE's unit prior"
        if sampler.holds_out:
            raise NotComputable(reason)
        zeros = dict.fromkeys(["eval_accuracy", "train_accuracy", "num_active_dims"], 0)
        return zeros | {"not_computed": reason}  # dlib's values.

    def fit(steadiest: np.ndarray, fixed: np.ndarray, leaning: Any = 0) -> Classifier:
        tally = np.zeros((active.sum(), sampler.data.num_factors))
        np.add.at(tally, (steadiest, fixed), 1)
        return np.argmax(tally + leaning, axis=1).take

    def votes(count: int) -> Votes:
        batches, fixed = _published_batches(sampler, count, batch_size, paired=False)
        steadiest = [np.argmin(codes.var(axis=0)[active] / variances[active]) for codes in batches]
        return np.array(steadiest), np.array(fixed)

    if sampler.holds_out:
        split = split.with_codes(lambda codes: codes[:, active]).standardized()
        read = partial(Groups.steadiest_codes, batch_size=batch_size)
        # Few images give most of many codes no vote. Half a vote goes to each code's own factor.
        leaning = np.eye(sampler.data.num_factors)[_steadying_factors(split.train)] / 2
        counts = num_train, num_eval, sampler.resamples()
        scores = _score_held_out(split, read, partial(fit, leaning=leaning), *counts)
    else:
        train = votes(num_train)
        scores = _score_published(sampler, fit(*train), train, votes(num_eval))
    return scores | {"num_active_dims": int(active.sum())}


def _steadying_factors(samples: Samples) -> np.ndarray:
    """For each code, the factor that leaves it the least variance when it is held fixed."""
    squares = np.square(samples.codes).sum(axis=0)
    left = []
    for factor in samples.factors.T:
        values, counts = np.unique(factor, return_counts=True)
        sums = np.array([samples.codes[factor == value].sum(axis=0) for value in values])
        left.append((squares - (1 / counts) @ np.square(sums)) / (len(samples) - len(values)))
    return np.argmin(left, axis=0)


def _held_out_split(sampler: Sampler, num_train: int, num_eval: int) -> Split:
    """The counts are of batches. Asking for fewer must not make the groups of images smaller."""
    split = sampler.split(max(num_train, NUM_TRAIN), max(num_eval, NUM_TEST))
    kept = []
    for place, name in enumerate(split.train.names):
        if all(len(np.unique(part.factors[:, place])) < len(part) for part in split):
            kept.append(place)
        else:
            sampler.note(f"'{name}' is never held fixed: too few images share a value of it.")
    if len(kept) < 2:
        raise NotComputable("it tells which factor is fixed, so it needs at least two")
    return Split(*(part.with_factors(kept) for part in split))


def _score_held_out(
    split: Split,
    read: Callable[..., np.ndarray],
    fit: Callable[[np.ndarray, np.ndarray], Classifier],
    num_train: int,
    num_eval: int,
    resamples: int,
) -> Scores:
    from disent_cl.metrics.groups_of_images import Groups

    rng = np.random.default_rng(0)

    def votes(samples: Samples, count: int) -> Votes:
        groups = Groups(samples)
        fixed = groups.fixed_factors(min(count, BATCHES_PER_IMAGE * len(samples)), rng)
        return read(groups, fixed, rng=rng), fixed

    train = votes(split.train, num_train)
    classify = fit(*train)

    def accuracy(test: Samples) -> float:
        if not Groups(test).counts.any():
            return 1 / len(test.columns)
        seen, fixed = votes(test, math.ceil(num_eval * len(test) / len(split.test)))
        return np.mean(classify(seen) == fixed)

    # Without a single miss, an error could still come as often as three times in so many images.
    spread = uncertainty.spread(accuracy, split.test, resamples)
    scores = spread.score("eval_accuracy", least_reach=3 / len(split.test))
    return scores | {"train_accuracy": float(np.mean(classify(train[0]) == train[1]))}


def _score_published(sampler: Sampler, classify: Classifier, train: Votes, test: Votes) -> Scores:
    right, chance = classify(test[0]) == test[1], 1 / sampler.data.num_factors
    scores = uncertainty.mean_of("eval_accuracy", right, np.arange(len(right)), chance)
    return scores | {"train_accuracy": float(np.mean(classify(train[0]) == train[1]))}


def _published_batches(
    sampler: Sampler, count: int, batch_size: int, paired: bool
) -> tuple[Iterator[np.ndarray], list[int]]:
    """Codes of `count` batches, or pairs of them; and their factors, once the codes are read."""
    data, random_state = sampler.data, sampler.random_state
    fixed: list[int] = []

    def batches() -> Iterator[np.ndarray]:
        for _ in range(count):
            factor = random_state.randint(data.num_factors)
            fixed.append(factor)
            if isinstance(data, TableData) and not data.is_grid:
                groups = data.groups(factor)
                group = groups[random_state.randint(len(groups))]
                for _ in range(1 + paired):
                    yield data.observations(random_state.choice(group, batch_size))
                continue
            rows = [data.sample_factors(batch_size, random_state) for _ in range(1 + paired)]
            rows[-1][:, factor] = rows[0][:, factor] if paired else rows[0][0, factor]
            yield from [data.sample_observations_from_factors(some, random_state) for some in rows]

    return encoded(sampler.encode, batches()), fixed


METRICS = (
    Metric(
        "beta_vae",
        beta_vae,
        (Headline("BetaVAE", "eval_accuracy", disentanglement=True),),
        dlib_name="beta_vae_sklearn",
        rules={"batch_size": partial(require_count, most=1024)},
        most_codes=8192,  # Its classifier fits a matrix of batches by codes.
    ),
    Metric(
        "factor_vae",
        factor_vae,
        (Headline("FactorVAE", "eval_accuracy", disentanglement=True),),
        dlib_name="factor_vae_score",
        rules={"batch_size": partial(require_count, least=2, most=1024)},
    ),
)
