"""dlib's downstream task and its fairness, for the predictor that gin names."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from disent_cl.data.datasets import fingerprints
from disent_cl.data.encoding import encoded
from disent_cl.errors import require_count
from disent_cl.metrics import predictors, uncertainty
from disent_cl.metrics.metric import (
    BATCH_SIZE,
    FACTORS,
    GRID,
    NUM_TEST,
    NUM_TRAIN,
    PREDICTOR,
    Headline,
    Metric,
    require_counts,
)
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import NotComputable, Scores, Split


def downstream_task(
    sampler: Sampler,
    num_train: Sequence[int] = (10, 100, 1000, NUM_TRAIN),
    num_test: int = NUM_TEST,
    batch_size: int = BATCH_SIZE,
) -> Scores:
    """Accuracies from each number of training samples, which begins their keys."""
    assert sampler.options.predictor
    scores: Scores = {}
    for size in num_train:
        if sampler.holds_out:
            train, test = sampler.split(max(num_train), num_test)
            split = Split(train.take(slice(size)), test)
        else:
            split = sampler.split(size, num_test, batch_size)
        split = sampler.scaled_split(split)
        models = predictors.fit_each_factor(split.train, sampler.options.predictor())
        for name, part in split._asdict().items():
            guesses = predictors.predict(models, part.codes)
            each = (guesses == part.factors).mean(axis=0)
            found = predictors.by_factor(f"{name}_accuracy", each, part)
            found |= {f"mean_{name}_accuracy": each.mean(), f"min_{name}_accuracy": each.min()}
            if name == "test":
                found |= uncertainty.accuracy("mean_test_accuracy", guesses, part)
            scores |= {f"{len(split.train)}:{key}": float(value) for key, value in found.items()}
    return scores


def fairness(
    sampler: Sampler,
    num_train: int = NUM_TRAIN,
    num_test_points_per_class: int = 100,
    batch_size: int = BATCH_SIZE,
) -> Scores:
    """How much the prediction of one factor changes when another factor is set."""
    from disentanglement_lib.evaluation.metrics import fairness as dlib

    data, random_state = sampler.data, sampler.random_state
    predict = _fit_predictors(sampler, num_train, batch_size)
    sizes = data.factors_num_values
    unfairness = np.zeros((2, len(sizes), len(sizes)))
    for target, sensitive in itertools.permutations(range(len(sizes)), 2):
        factors = data.sample_factors(num_test_points_per_class, random_state)
        counts = []
        for value in range(sizes[sensitive]):
            factors[:, sensitive] = value
            guesses = predict(data.sample_observations_from_factors(factors, random_state), target)
            counts.append(np.bincount(guesses, minlength=sizes[target]))
        unfairness[:, target, sensitive] = dlib.inter_group_fairness(np.column_stack(counts))
    scores = dlib.compute_scores_dict(unfairness[0], "mean_fairness")
    return scores | dlib.compute_scores_dict(unfairness[1], "max_fairness")


def _fit_predictors(
    sampler: Sampler, num_train: int, batch_size: int
) -> Callable[[np.ndarray, int], np.ndarray]:
    """A function of observations and a factor.

    Setting factors can lead to any image. So where images are held out, a second set of
    predictors answers for those that the first was fitted on.
    """
    assert sampler.options.predictor
    if sampler.holds_out:
        pool = sampler.pool(2 * num_train)
        parts = list(pool.without_each(2, np.random.default_rng(0)))
    else:
        pool = sampler.pool(num_train, batch_size)
        parts = [pool]
    if len(pool.columns) < sampler.data.num_factors:
        raise NotComputable("a factor does not vary in the samples")
    low, high = pool.codes.min(axis=0), pool.codes.max(axis=0)
    scaled = sampler.scaler(pool.codes)
    first, *spare = (
        predictors.fit_each_factor(part.with_codes(scaled(part.codes)), sampler.options.predictor())
        for part in parts
    )

    def predict(observations: np.ndarray, factor: int) -> np.ndarray:
        (codes,) = encoded(sampler.encode, [observations])
        if not spare:
            return first[factor].predict(codes)
        codes = scaled(codes.clip(low, high))
        seen = np.isin(fingerprints(observations), parts[0].images)
        return np.where(seen, spare[0][factor].predict(codes), first[factor].predict(codes))

    return predict


METRICS = (
    Metric(
        "downstream_task",
        downstream_task,
        (Headline("Downstream accuracy", "mean_test_accuracy"),),
        dlib_name="downstream_task",
        needs=frozenset({FACTORS, PREDICTOR}),
        rules={"num_train": require_counts},
    ),
    Metric(
        "fairness",
        fairness,
        (Headline("Unfairness", "mean_fairness:mean_pred:mean_sens", -1),),
        dlib_name="fairness",
        needs=frozenset({FACTORS, GRID, PREDICTOR}),
        rules={"num_test_points_per_class": partial(require_count, most=100_000)},
    ),
)
