"""Mutual information between continuous codes and classes, from nearest neighbours (Ross 2014).

It is scikit-learn's `mutual_info_classif`. On one sorted code, neighbours lie side by side.
"""

import numpy as np
from scipy.special import digamma

from disent_cl import parallel
from disent_cl.kernels import kernel
from disent_cl.metrics.samples import labels

NEIGHBOURS = 10
JITTER = 1e-10  # Breaks ties among standardised codes.


def mutual_information(codes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """In nats: standardised [samples, codes], [samples, factors] -> [codes, factors]."""
    classes = np.stack([labels(column) for column in factors.T])
    digammas = digamma(np.arange(len(codes) + 1).clip(1))
    jitter = JITTER * np.random.default_rng(0).normal(size=len(codes))

    def row(code: np.ndarray) -> list[float]:
        x = code + jitter
        order = np.argsort(x)
        return [_estimate(x[order], y[order], digammas) for y in classes]

    return np.array(parallel.thread_map(row, codes.T))


@kernel
def _estimate(x: np.ndarray, y: np.ndarray, digammas: np.ndarray) -> float:
    """For a sorted `x`. A class of one sample has no neighbour, and is left out."""
    counts = np.bincount(y)
    kept = counts[y] > 1
    x, y = x[kept], y[kept]
    if not len(x):
        return 0.0
    starts = np.cumsum(counts * (counts > 1)) - counts
    places, filled = np.empty(len(x), np.int64), starts.copy()
    for place in range(len(x)):
        places[filled[y[place]]] = place
        filled[y[place]] += 1
    total = 0.0
    for kind in np.flatnonzero(counts > 1):
        own = places[starts[kind] : starts[kind] + counts[kind]]
        k = min(NEIGHBOURS, len(own) - 1)
        total += len(own) * (digammas[k] - digammas[len(own)])
        total -= _crowding(x, own, k, digammas)
    return max(0.0, digammas[len(x)] + total / len(x))


@kernel
def _crowding(x: np.ndarray, own: np.ndarray, k: int, digammas: np.ndarray) -> float:
    """Sums, over one class, the digamma of how many samples are nearer than its k-th neighbour."""
    total, first = 0.0, 0
    for place in own:
        here = x[place]
        while first + k + 1 < len(own) and x[own[first + k + 1]] - here < here - x[own[first]]:
            first += 1
        left, right = own[first], own[first + k]
        # That neighbour is at one end. The class's next beyond the other end bounds the search.
        if here - x[left] >= x[right] - here:
            end = own[first + k + 1] if first + k + 1 < len(own) else len(x)
            nearer = right + np.searchsorted(x[right:end], 2 * here - x[left]) - left - 1
        else:
            start = own[first - 1] if first else 0
            nearer = right - start - np.searchsorted(x[start:left], 2 * here - x[right], "right")
        total += digammas[nearer]
    return total
