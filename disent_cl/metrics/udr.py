"""UDR (Duan et al. 2020): models that are disentangled resemble one another, code by code.

It compares several models and uses no factors, so it is no `Metric`.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from disent_cl.metrics import scaling

KINDS = ("spearman", "lasso")
LASSO_ALPHA = 0.1
LEAST_KL = 0.01


def used_codes(
    means: np.ndarray, logvars: np.ndarray | None, least_kl: float = LEAST_KL
) -> np.ndarray:
    """Those that differ from a unit prior. Without one, all that vary."""
    if logvars is None:
        return scaling.is_alive(means)
    return np.mean(np.square(means) + np.exp(logvars) - logvars - 1, axis=0) / 2 > least_kl


def prepared(codes: np.ndarray, kind: str) -> np.ndarray:
    from scipy.stats import rankdata

    return scaling.standardized(rankdata(codes, axis=0) if kind == "spearman" else codes)


def similarity(first: np.ndarray, second: np.ndarray, kind: str) -> np.ndarray:
    """How much each prepared code of `first` says of each of `second`."""
    if kind == "spearman":
        return np.abs(first.T @ second) / len(first)
    from sklearn.linear_model import Lasso

    model = Lasso(LASSO_ALPHA, precompute=len(first) > first.shape[1])
    model.fit(first.astype(np.float64), second)
    return np.abs(model.coef_).reshape(second.shape[1], -1).T


def one_to_one(matrix: np.ndarray) -> float:
    """1 where each row and each column has a single entry of 1."""

    def of_rows(rows: np.ndarray) -> float:
        totals = rows.sum(axis=1)
        return np.mean(rows.max(axis=1) ** 2 / np.where(totals > 0, totals, 1))

    return float(of_rows(matrix) + of_rows(matrix.T)) / 2 if matrix.size else 0.0


def pairwise(codes: Sequence[np.ndarray], used: Sequence[np.ndarray], kind: str) -> np.ndarray:
    """[models, models], from each model's prepared codes of the same images. Rows predict."""
    scores = np.zeros((len(codes), len(codes)))
    for i, j in itertools.permutations(range(len(codes)), 2):
        if kind == "spearman" and i > j:
            scores[i, j] = scores[j, i]
        else:
            scores[i, j] = one_to_one(
                similarity(codes[i], codes[j], kind)[np.ix_(used[i], used[j])]
            )
    return scores


def model_scores(pairs: np.ndarray) -> list[float]:
    """For each model, the median over the others as predictors of it."""
    return [float(np.median(np.delete(column, own))) for own, column in enumerate(pairs.T)]
