"""The location, the spread and the extremes of codes [samples, codes]."""

from collections.abc import Callable

import numpy as np

MOST_WILD = 3
SAMPLES_FOR_MOST_WILD = 200


def standardizer(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the factor that gives unit deviation; it is 0 for a dead code."""
    mean, scale = _mean_and_scale(codes)
    return mean.astype(np.float32), scale.astype(np.float32)


def standardizing(like: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Gives float32 codes, by the mean and the deviation of `like`. A dead code becomes 0."""
    mean, scale = _mean_and_scale(like)
    return lambda codes: ((codes - mean) * scale).astype(np.float32)


def standardized(codes: np.ndarray) -> np.ndarray:
    return standardizing(codes)(codes)


def is_alive(codes: np.ndarray) -> np.ndarray:
    """Whether each code varies by more than rounding does."""
    return _mean_and_scale(codes)[1] > 0


def _mean_and_scale(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    deviation = codes.std(axis=0, dtype=np.float64)
    rounding = np.finfo(np.result_type(codes, np.float32)).eps
    low, high = codes.min(axis=0), codes.max(axis=0)
    alive = (low < high) & (deviation > rounding * np.maximum(-low, high))
    scale = np.divide(1, deviation, np.zeros_like(deviation), where=alive)
    return codes.mean(axis=0, dtype=np.float64), scale


def principal_axes(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances in falling order, and their directions as columns; at most one per sample."""
    if codes.shape[1] <= len(codes):
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(codes, rowvar=False)))
        variances, axes = variances[::-1].clip(0), axes[:, ::-1]
    else:
        _, lengths, rows = np.linalg.svd(codes - codes.mean(axis=0), full_matrices=False)
        variances, axes = lengths**2 / max(1, len(codes) - 1), rows.T
    return variances, axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])


def tamed(codes: np.ndarray) -> np.ndarray:
    """Moves each code's few wild values to the nearest value that is not wild.

    A value is wild if it lies outside the range of the others by more than half of that range.
    One such value would otherwise put all the rest in one bin.
    """
    few = MOST_WILD if len(codes) >= SAMPLES_FOR_MOST_WILD else 1
    ordered = np.sort(np.ascontiguousarray(codes.T), axis=1)
    lowest, highest = ordered[:, : few + 1], ordered[:, -few - 1 :]
    low, high = lowest[:, -1:], highest[:, :1]
    margin = (high - low) / 2
    floor = np.where(lowest >= low - margin, lowest, low).min(axis=1)
    ceiling = np.where(highest <= high + margin, highest, high).max(axis=1)
    return codes.clip(floor, ceiling)
