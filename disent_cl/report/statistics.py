"""Rank correlations with bootstrap intervals over encoders. NaN marks a missing run.

The resamples are weights, so that one sort ranks them all. SciPy's bootstrap takes over four times
as long, which would more than double the time of a large study's report.
"""

import functools
from typing import NamedTuple

import numpy as np

RESAMPLES = 1000
FEWEST_FOR_INTERVALS = 5
NEIGHBOURS = 5


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    size: int

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


@functools.lru_cache(maxsize=8)
def resample_weights(count: int) -> np.ndarray:
    """How often each encoder is drawn, in the sample and then in each resample."""
    draws = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    tallies = np.bincount(
        (draws + count * np.arange(RESAMPLES)[:, None]).ravel(), minlength=draws.size
    )
    return np.vstack([np.ones(count), tallies.reshape(draws.shape)])


def _centred_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average ranks within each resample, from one sort."""
    order = np.argsort(values, kind="stable")
    _, starts, groups = np.unique(values[order], return_index=True, return_inverse=True)
    tied = np.add.reduceat(weights[:, order], starts, axis=1)
    return (tied.cumsum(axis=1) - (tied + len(values)) / 2)[:, groups[np.argsort(order)]]


def weighted_spearman(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    a, b = _centred_ranks(x, weights), _centred_ranks(y, weights)
    ab, aa, bb = (np.einsum("ij,ij,ij->i", weights, p, q) for p, q in [(a, b), (a, a), (b, b)])
    return np.divide(ab, np.sqrt(aa * bb), np.full(len(ab), np.nan), where=aa * bb > 0)


def _complete(*columns: np.ndarray) -> np.ndarray:
    table = np.array(columns, float)
    return table[:, np.isfinite(table).all(axis=0)]


def _estimate(draws: np.ndarray, count: int) -> Estimate:
    usable = draws[1:][np.isfinite(draws[1:])]
    enough = count >= FEWEST_FOR_INTERVALS and len(usable) > 0
    low, high = np.percentile(usable, [2.5, 97.5]) if enough else (np.nan, np.nan)
    return Estimate(float(draws[0]), float(low), float(high), count)


def spearman(x: np.ndarray, y: np.ndarray) -> Estimate:
    """With its 95% percentile interval, over the encoders that have both values."""
    x, y = _complete(x, y)
    if len(x) < 3:
        return Estimate(np.nan, np.nan, np.nan, len(x))
    return _estimate(weighted_spearman(x, y, resample_weights(len(x))), len(x))


def spearman_gap(first: np.ndarray, second: np.ndarray, y: np.ndarray) -> Estimate:
    """How much more `first` correlates with `y` than `second` does, on the same resamples."""
    first, second, y = _complete(first, second, y)
    if len(y) < 3:
        return Estimate(np.nan, np.nan, np.nan, len(y))
    weights = resample_weights(len(y))
    return _estimate(
        weighted_spearman(first, y, weights) - weighted_spearman(second, y, weights), len(y)
    )


def adjusted(scores: np.ndarray, informativeness: np.ndarray) -> np.ndarray:
    """Each score minus the mean of the five other encoders nearest in informativeness."""
    result = np.full(len(scores), np.nan)
    known = np.flatnonzero(np.isfinite(scores) & np.isfinite(informativeness))
    for index in known if len(known) > NEIGHBOURS else []:
        others = known[known != index]
        distance = np.abs(informativeness[others] - informativeness[index])
        result[index] = (
            scores[index] - scores[others[np.argsort(distance, kind="stable")[:NEIGHBOURS]]].mean()
        )
    return result


def mean_interval(values: np.ndarray) -> Estimate:
    (values,) = _complete(values)
    if not len(values):
        return Estimate(np.nan, np.nan, np.nan, 0)
    return _estimate(resample_weights(len(values)) @ values / len(values), len(values))
