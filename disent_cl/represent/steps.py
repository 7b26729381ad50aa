"""Postprocessing steps. None of them looks at the factors' values."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState

from disent_cl.errors import require_between, require_count

# A fitted step takes codes and a `norm` function, both of NumPy or both of TensorFlow.
Fitted = Callable[[Any, Callable[..., Any]], Any]
DEAD = 1e-7  # A deviation below this share of the largest is rounding noise.
NEIGHBOURS = 20


class Step:
    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Fitted:
        raise NotImplementedError


def fit_chain(
    steps: Sequence[Step], codes: np.ndarray, num_factors: int, random_state: RandomState
) -> list[Fitted]:
    fitted = []
    for step in steps:
        fitted.append(step.fit(codes.astype(np.float64), num_factors, random_state))
        codes = fitted[-1](codes, np.linalg.norm)
    return fitted


def _linear(mean: Any, matrix: np.ndarray) -> Fitted:
    mean, matrix = np.float32(mean), matrix.astype(np.float32)
    return lambda codes, norm: (codes - mean) @ matrix


def standardizer(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the factor that gives unit deviation; it is 0 for a dead code."""
    deviation = codes.std(axis=0, dtype=np.float64)
    alive = deviation > DEAD * np.abs(codes).max(axis=0)
    scale = np.divide(1, deviation, np.zeros_like(deviation), where=alive)
    return codes.mean(axis=0, dtype=np.float64).astype(np.float32), scale.astype(np.float32)


def principal_axes(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances in falling order, and their directions as columns."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(codes, rowvar=False)))
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    return variances[::-1].clip(0), (axes * signs)[:, ::-1]


class Standardize(Step):
    """Zero mean and unit deviation for each code."""

    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Fitted:
        mean, scale = standardizer(codes)
        return lambda codes, norm: (codes - mean) * scale


class UnitLength(Step):
    """Unit length for each image's code vector."""

    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Fitted:
        return lambda codes, norm: codes / (norm(codes, axis=1, keepdims=True) + 1e-12)


@dataclass(frozen=True)
class PCA(Step):
    """By default 10 components, or one per factor where there are more, as on CelebA.

    Codes that are already that narrow pass unchanged, unless `rotate_narrow` is set.
    """

    num_components: int | None = None
    rotate_narrow: bool = False

    def __post_init__(self) -> None:
        if self.num_components is not None:
            require_count("pca.num_components", self.num_components)

    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Fitted:
        count = self.num_components or max(10, num_factors)
        if codes.shape[1] <= count and not self.rotate_narrow:
            return lambda codes, norm: codes
        return _linear(codes.mean(axis=0), principal_axes(codes)[1][:, :count])


@dataclass(frozen=True)
class Unrepeated(Step):
    """Drops each code that is mostly a function of those kept before it.

    Principal components come with their harmonics: after x there is one like x squared.
    """

    max_explained: float = 0.3

    def __post_init__(self) -> None:
        require_between("unrepeated.max_explained", self.max_explained, 0, 1)

    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Fitted:
        from scipy.spatial import KDTree

        # An image that was drawn twice would explain all its own codes.
        codes = codes[np.sort(np.unique(codes, axis=0, return_index=True)[1])]
        mean, scale = standardizer(codes)
        unit, alive = (codes - mean) * scale, np.flatnonzero(scale).tolist()
        known, held_out = unit[::2], unit[1::2]
        kept: list[int] = []
        nearest = None
        for code in alive:
            guess = 0 if nearest is None else known[nearest, code].mean(axis=1)
            if 1 - np.mean((held_out[:, code] - guess) ** 2) <= self.max_explained or not kept:
                kept.append(code)
                ranks = range(1, min(NEIGHBOURS, len(known)) + 1)
                nearest = KDTree(known[:, kept]).query(held_out[:, kept], ranks)[1]
        return _linear(0, np.eye(codes.shape[1])[:, kept or [0]])


@dataclass(frozen=True)
class ICA(Step):
    """FastICA to as many white components as there are codes. Put PCA first for wide codes."""

    max_iterations: int = 1000

    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Fitted:
        from sklearn.decomposition import FastICA
        from sklearn.exceptions import ConvergenceWarning

        mean, (variances, axes) = codes.mean(axis=0), principal_axes(codes)
        rank = np.count_nonzero(variances > 1e-10 * variances[0])
        matrix = np.zeros_like(axes)  # Directions without variance become dead codes.
        if rank:
            whitening = axes[:, :rank] / np.sqrt(variances[:rank])
            model = FastICA(whiten=False, max_iter=self.max_iterations, random_state=random_state)
            # Gaussian directions never converge, and any rotation of them is as good.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                matrix[:, :rank] = whitening @ model.fit((codes - mean) @ whitening).components_.T
        return _linear(mean, matrix)


@dataclass(frozen=True)
class Rotation(Step):
    """A random rotation, which keeps informativeness and removes disentanglement."""

    seed: int = 0

    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Fitted:
        width = codes.shape[1]
        q, r = np.linalg.qr(np.random.default_rng(self.seed).normal(size=(width, width)))
        return _linear(0, q * np.sign(np.diag(r)))
