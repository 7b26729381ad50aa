"""dlib's LinearSVC(C=0.01, class_weight="balanced") on one code at a time, solved exactly.

On one sorted code, the samples inside a margin are a range, so prefix sums give the squared hinge
loss and its Newton step without a pass over the data.
"""

import numpy as np

from disent_cl import parallel
from disent_cl.kernels import kernel
from disent_cl.metrics.samples import Samples, labels

C = 0.01


@kernel
def _prefix_sums(x: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(x) + 1, 3))
    for i in range(len(x)):
        sums[i + 1, 0], sums[i + 1, 1], sums[i + 1, 2] = (
            i + 1,
            sums[i, 1] + x[i],
            sums[i, 2] + x[i] ** 2,
        )
    return sums


@kernel
def _inside(x: np.ndarray, sums: np.ndarray, w: float, b: float) -> np.ndarray:
    """The sums of 1, x and x² over the samples with wx + b < 1."""
    if w == 0:
        return sums[-1] * (b < 1)
    below = sums[np.searchsorted(x, (1 - b) / w)]
    return below if w > 0 else sums[-1] - below


@kernel
def _line(
    x: np.ndarray, sums: np.ndarray, own: np.ndarray, up: float, down: float
) -> tuple[float, float]:
    """One class (`own`, weight `up`) against the rest of `x`. The intercept is penalised too."""
    own_sums = _prefix_sums(own)
    w = b = best_w = best_b = 0.0
    best = np.inf
    for _ in range(200):
        plus = up * _inside(own, own_sums, w, b)
        minus = down * (_inside(x, sums, -w, -b) - _inside(own, own_sums, -w, -b))
        both, signed = plus + minus, plus - minus
        bb, wb, ww = both[0] + 0.5, both[1], both[2] + 0.5
        loss = (
            ww * w * w + 2 * wb * w * b + bb * b * b - 2 * (signed[1] * w + signed[0] * b) + both[0]
        )
        if loss < best:
            best, best_w, best_b = loss, w, b
            determinant = ww * bb - wb * wb
            w = (bb * signed[1] - wb * signed[0]) / determinant
            b = (ww * signed[0] - wb * signed[1]) / determinant
        else:
            w, b = (w + best_w) / 2, (b + best_b) / 2
        if abs(w - best_w) + abs(b - best_b) < 1e-10:
            break
    return best_w, best_b


@kernel
def _accuracies(
    x: np.ndarray, factors: np.ndarray, test_x: np.ndarray, test_factors: np.ndarray
) -> np.ndarray:
    """One code, in sorted order, against each row of factors."""
    sums, result = _prefix_sums(x), np.zeros(len(factors))
    for index, y in enumerate(factors):
        counts = np.bincount(y)
        present = np.flatnonzero(counts)
        weights = C * len(y) / (len(present) * counts)
        ends, grouped = np.cumsum(counts), np.empty(len(x))
        for i in range(len(x) - 1, -1, -1):
            ends[y[i]] -= 1
            grouped[ends[y[i]]] = x[i]
        best, guess = np.full(len(test_x), -np.inf), np.zeros(len(test_x), np.int64)
        for place, kind in enumerate(present):
            down = weights[present[1 - place]] if len(present) == 2 else C
            w, b = _line(
                x, sums, grouped[ends[kind] : ends[kind] + counts[kind]], weights[kind], down
            )
            for i in range(len(test_x)):
                margin = w * test_x[i] + b
                guess[i] = kind if margin > best[i] else guess[i]
                best[i] = max(margin, best[i])
        result[index] = np.mean(guess == test_factors[index])
    return result


def accuracy_matrix(train: Samples, test: Samples) -> np.ndarray:
    """How well each code alone classifies each factor: [codes, factors]."""
    both = np.stack([labels(column) for column in np.concatenate([train.factors, test.factors]).T])
    factors, test_factors = both[:, : len(train.codes)], both[:, len(train.codes) :].copy()

    def row(code: int) -> np.ndarray:
        x, test_x = (samples.codes[:, code].astype(np.float64) for samples in (train, test))
        order = np.argsort(x)
        return _accuracies(x[order], factors.take(order, axis=1), test_x, test_factors)

    return np.stack(parallel.thread_map(row, range(train.codes.shape[1])))
