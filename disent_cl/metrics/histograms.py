"""Bins for codes, and the mutual information between discrete values."""

import math

import numpy as np

from disent_cl import parallel
from disent_cl.kernels import kernel
from disent_cl.metrics.samples import labels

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


@kernel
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


def mutual_information(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In nats, between rows of discrete values: [a, samples], [b, samples] -> [a, b]."""
    symmetric = first is second
    first = _small_labels(first)
    second = first if symmetric else _small_labels(second)
    result = np.zeros((len(first), len(second)))
    whole = np.arange(first.shape[1] + 1)
    n_log_n = whole * np.log(whole.clip(1))
    parallel.thread_map(
        lambda start: _fill(first, second, n_log_n, start, symmetric, result),
        range(0, len(first), 32),
    )
    return np.maximum(result, result.T) if symmetric else result


@kernel
def _fill(
    first: np.ndarray,
    second: np.ndarray,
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
                table[x[sample], y[sample]] += 1
            value = n_log_n[table.ravel()].sum() - n_log_n[table.sum(axis=1)].sum()
            value = (value - n_log_n[table.sum(axis=0)].sum()) / total + math.log(total)
            result[i, j] = value if value > 1e-12 else 0.0
