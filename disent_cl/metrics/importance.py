"""Scores of a matrix [codes, factors] that says how much each code matters for each factor."""

import numpy as np

from disent_cl.metrics.samples import Scores
from disent_cl.metrics.uncertainty import Spread


def concentration(importance: np.ndarray) -> np.ndarray:
    """One minus each row's normalised entropy. A row of one entry is fully concentrated."""
    if importance.shape[1] == 1:
        return (importance[:, 0] > 0).astype(float)
    shares = importance + 1e-11  # dlib's offset, which makes an empty row uniform.
    shares /= shares.sum(axis=1, keepdims=True)
    return (1 + (shares * np.log(shares)).sum(axis=1) / np.log(importance.shape[1])).clip(0)


def disentanglement(importance: np.ndarray) -> float:
    total = importance.sum()
    return float(concentration(importance) @ importance.sum(axis=1) / total) if total else 0.0


def completeness(importance: np.ndarray) -> float:
    return disentanglement(importance.T)


def scores(spread: Spread[np.ndarray], prefix: str = "") -> Scores:
    first = spread.score(f"{prefix}disentanglement", disentanglement)
    return first | spread.score(f"{prefix}completeness", completeness)


def lead(matrix: np.ndarray) -> np.ndarray:
    """How far each factor's best code is ahead of the next. A lone code leads by all it has."""
    ranked = np.sort(matrix, axis=0)
    return ranked[-1] - ranked[-2] if len(ranked) > 1 else ranked[-1]


def top_codes(importance: np.ndarray, k: int) -> np.ndarray:
    """The rows of the k most disentangled codes among those that each factor dominates."""
    order = np.argsort(-concentration(importance), kind="stable")
    owners = importance[order].argmax(axis=1)
    return importance[np.concatenate([order[owners == f][:k] for f in range(importance.shape[1])])]
