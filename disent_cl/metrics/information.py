"""Mutual information between binned codes and factors, and the scores made from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np

from disent_cl import parallel
from disent_cl.metrics import importance, uncertainty
from disent_cl.metrics.samples import Scores, labels

NUM_BINS = 20


def discretize(codes: np.ndarray, num_bins: int = NUM_BINS) -> np.ndarray:
    """Bins of equal width, numbered from 1: [samples, codes] -> [codes, samples]."""
    low, high = (ends.astype(np.float64) for ends in (codes.min(axis=0), codes.max(axis=0)))
    dtype = codes.dtype if codes.dtype in (np.float32, np.float64) else np.dtype(np.float64)
    # Computed in float64 and then rounded, as by the NumPy that dlib's scores were made with.
    edges = (low[:, None] + np.arange(num_bins) * ((high - low) / num_bins)[:, None]).astype(dtype)
    bins = np.empty(codes.shape[::-1], np.min_scalar_type(num_bins))

    def fill(start: int) -> None:
        part = slice(start, start + 32)
        _digitize(np.ascontiguousarray(codes[:, part].T, dtype), edges[part], bins[part])

    parallel.thread_map(fill, range(0, len(bins), 32))
    return bins


@numba.njit(cache=True, nogil=True)
def _digitize(rows: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    for code in range(len(rows)):
        row, out = rows[code], bins[code]
        out[:] = 0
        for edge in edges[code]:
            for i in range(len(row)):
                out[i] += row[i] >= edge


def _small_labels(rows: np.ndarray) -> np.ndarray:
    if rows.dtype not in (np.uint8, np.uint16):
        rows = np.stack([labels(row) for row in rows])
    return np.ascontiguousarray(rows, np.min_scalar_type(rows.max()))


def mutual_information(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """In nats, between rows of discrete values: [a, samples], [b, samples] -> [a, b]."""
    symmetric = first is second
    first = _small_labels(first)
    second = first if symmetric else _small_labels(second)
    counts = np.ones(first.shape[1], np.int32) if weights is None else weights.astype(np.int32)
    result = np.zeros((len(first), len(second)))
    whole = np.arange(counts.sum() + 1)
    n_log_n = whole * np.log(whole.clip(1))
    parallel.thread_map(
        lambda start: _fill(first, second, counts, n_log_n, start, symmetric, result),
        range(0, len(first), 32),
    )
    return np.maximum(result, result.T) if symmetric else result


@numba.njit(cache=True, nogil=True)
def _fill(
    first: np.ndarray,
    second: np.ndarray,
    counts: np.ndarray,
    n_log_n: np.ndarray,
    start: int,
    symmetric: bool,
    result: np.ndarray,
) -> None:
    total = len(n_log_n) - 1
    for j in range(start if symmetric else 0, len(second)):
        y = second[j]
        width = np.int64(y.max()) + 1
        for i in range(start, min(start + 32, len(first))):
            x = first[i]
            table = np.zeros((np.int64(x.max()) + 1, width), np.int32)
            for sample in range(len(x)):
                table[x[sample], y[sample]] += counts[sample]
            value = n_log_n[table.ravel()].sum() - n_log_n[table.sum(axis=1)].sum()
            value = (value - n_log_n[table.sum(axis=0)].sum()) / total + math.log(total)
            result[i, j] = value if value > 1e-12 else 0.0


@dataclass
class Information:
    """Matrices [codes, factors]: of the samples, of bootstrap resamples, and of random pairs."""

    observed: np.ndarray
    resampled: list[np.ndarray]
    unrelated: np.ndarray
    entropy: np.ndarray  # [factors]

    def score(self, key: str, function: Callable[[np.ndarray], float]) -> Scores:
        resampled = [function(matrix) for matrix in self.resampled]
        return uncertainty.bootstrapped(
            key, function(self.observed), resampled, function(self.unrelated)
        )


def estimate(bins: np.ndarray, factors: np.ndarray, resamples: int | None = None) -> Information:
    """[codes, samples], [samples, factors]."""
    bins, rows, count = _small_labels(bins), _small_labels(factors.T), len(factors)
    draws = uncertainty.resampled_rows(count, resamples)
    return Information(
        mutual_information(bins, rows),
        [mutual_information(bins, rows, np.bincount(draw, minlength=count)) for draw in draws],
        mutual_information(bins, np.random.default_rng(0).permutation(rows, axis=1)),
        np.diag(mutual_information(rows, rows)),
    )


def mig(information: Information) -> Scores:
    """Chen et al. 2018."""
    return information.score(
        "discrete_mig", lambda m: np.mean(importance.lead(m) / information.entropy)
    )


def _normalized(matrix: np.ndarray) -> np.ndarray:
    totals = matrix.sum(axis=0)
    return matrix / np.where(totals > 0, totals, 1)


def med(information: Information, topk: int = 2) -> Scores:
    """Cao et al. 2022, without its informativeness."""
    scores: Scores = {}
    for prefix, rows in (
        ("", _normalized),
        (f"top{topk}_", lambda m: importance.top_codes(_normalized(m), topk)),
    ):
        for function in importance.disentanglement, importance.completeness:
            scores |= information.score(prefix + function.__name__, lambda m: function(rows(m)))  # noqa: B023
    return scores


def cooccurrence_matrix(matrix: np.ndarray) -> np.ndarray:
    """The cosines between the factors' columns: [codes, factors] -> [factors, factors]."""
    lengths = np.linalg.norm(matrix, axis=0)
    directions = matrix / np.where(lengths > 0, lengths, 1)
    return directions.T @ directions


def cooccurrence(information: Information) -> Scores:
    cosines = cooccurrence_matrix(information.observed)
    pairs = np.triu_indices(len(cosines), 1)
    scores = information.score(
        "mean_cooccurrence", lambda m: cooccurrence_matrix(m)[pairs].sum() / max(1, len(pairs[0]))
    )
    return scores | {
        f"factor_{i}:factor_{j}": float(cosines[i, j]) for i, j in zip(*pairs, strict=True)
    }
