"""The BetaVAE and FactorVAE scores, which ask which factor a batch holds fixed.

On a grid they draw dlib's random numbers in dlib's order. Other data has no image for most
combinations, so a factor is set to each of its values with equal chance, and the images are drawn
from those that have that value.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import RandomState

from disent_cl.metrics import uncertainty
from disent_cl.metrics.samples import Scores, encoded
from disent_cl.represent.steps import standardizer

Encode = Callable[[Any], np.ndarray]
Source = tuple[Any, Encode]


def _fixed_factor_codes(
    data: Any,
    encode: Encode,
    count: int,
    batch_size: int,
    paired: bool,
    random_state: RandomState,
    fixed: list[int],
) -> Iterator[np.ndarray]:
    """Codes of `count` batches, or of pairs of batches. Each one's factor is added to `fixed`."""

    def batches() -> Iterator[np.ndarray]:
        for _ in range(count):
            factor = random_state.randint(data.num_factors)
            fixed.append(factor)
            if not getattr(data, "is_grid", True):
                groups = data.groups(factor)
                group = groups[random_state.randint(len(groups))]
                for _ in range(1 + paired):
                    yield data.observations(
                        group[random_state.randint(len(group), size=batch_size)]
                    )
                continue
            rows = [data.sample_factors(batch_size, random_state) for _ in range(1 + paired)]
            rows[-1][:, factor] = rows[0][:, factor] if paired else rows[0][0, factor]
            yield from [data.sample_observations_from_factors(some, random_state) for some in rows]

    return encoded(encode, batches())


def beta_vae(
    data: Any,
    encode: Encode,
    random_state: RandomState,
    batch_size: int,
    num_train: int,
    num_eval: int,
    held_out: Source | None = None,
) -> Scores:
    """Higgins et al. 2017. `held_out` is other data to evaluate on, with its function."""
    from disent_cl.metrics.logistic import Design, OneVersusRest

    def points(source: Source, count: int) -> tuple[np.ndarray, np.ndarray]:
        fixed: list[int] = []
        codes = _fixed_factor_codes(*source, count, batch_size, True, random_state, fixed)
        distances = [
            np.abs(first - second).mean(axis=0) for first, second in zip(codes, codes, strict=True)
        ]
        return np.stack(distances), np.array(fixed)

    train, train_factors = points((data, encode), num_train)
    random_state.randint(np.iinfo("i").max)  # liblinear drew its seed here.
    model = OneVersusRest(Design(train, penalize_intercept=True), train_factors)
    test, test_factors = points(held_out or (data, encode), num_eval)
    scores = uncertainty.mean_of(
        "eval_accuracy", model.predict(test) == test_factors, 1 / data.num_factors
    )
    return scores | {"train_accuracy": float(np.mean(model.predict(train) == train_factors))}


def factor_vae(
    data: Any,
    encode: Encode,
    random_state: RandomState,
    batch_size: int,
    num_train: int,
    num_eval: int,
    num_variance_estimate: int,
    is_active: Callable[[np.ndarray], np.ndarray],
    held_out: Source | None = None,
) -> Scores:
    """Kim and Mnih 2018. `is_active` prunes codes by their variance; dead ones never vote."""
    observations = data.sample_observations(num_variance_estimate, random_state)
    batches = (observations[start : start + 64] for start in range(0, len(observations), 64))
    codes = np.concatenate(list(encoded(encode, batches)))
    variances = codes.var(axis=0, ddof=1, dtype=np.float64)
    active = np.flatnonzero(is_active(variances) & (standardizer(codes)[1] > 0))
    chance = 1 / data.num_factors
    if not len(active):
        return uncertainty.annotated("eval_accuracy", 0, 0, chance) | {
            "train_accuracy": 0.0,
            "num_active_dims": 0,
        }

    def votes(source: Source, count: int) -> tuple[np.ndarray, np.ndarray]:
        fixed: list[int] = []
        batches = _fixed_factor_codes(*source, count, batch_size, False, random_state, fixed)
        steadiest = [np.argmin(codes.var(axis=0)[active] / variances[active]) for codes in batches]
        return np.array(steadiest), np.array(fixed)

    train, train_factors = votes((data, encode), num_train)
    tally = np.zeros((len(active), data.num_factors), np.int64)
    np.add.at(tally, (train, train_factors), 1)
    guess = tally.argmax(axis=1)
    test, test_factors = votes(held_out or (data, encode), num_eval)
    scores = uncertainty.mean_of("eval_accuracy", guess[test] == test_factors, chance)
    return scores | {
        "train_accuracy": float(np.mean(guess[train] == train_factors)),
        "num_active_dims": len(active),
    }
