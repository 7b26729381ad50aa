"""Postprocessing steps. None of them looks at the factors' values."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState

from disent_cl.errors import ConfigError, require_between, require_count, require_flag, require_seed
from disent_cl.metrics.scaling import principal_axes, standardizer
from disent_cl.represent.chain import Chain

NEIGHBOURS = 20
MOST_MIXED_CODES = 10_000  # Mixing them all takes a square matrix.


class Step:
    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Chain:
        raise NotImplementedError


def fit_chain(
    steps: Sequence[Step], codes: np.ndarray, num_factors: int, random_state: RandomState
) -> Chain:
    """Fits each step to the output of the one before."""
    chain = Chain()
    for step in steps:
        fitted = step.fit(codes.astype(np.float64), num_factors, random_state)
        chain, codes = chain.then(fitted), fitted.apply(codes)
    return chain


def _require_mixable(step: str, width: int) -> None:
    if width > MOST_MIXED_CODES:
        raise ConfigError(
            f"@{step}() takes at most {MOST_MIXED_CODES:,} codes, not {width:,}. Put @pca() "
            "before it in transformed_representation.steps."
        )


class Standardize(Step):
    """Zero mean and unit deviation for each code."""

    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Chain:
        mean, scale = standardizer(codes)
        return Chain.of(subtract=mean, multiply=scale)


class UnitLength(Step):
    """Unit length for each image's code vector."""

    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Chain:
        return Chain.of(normalize=1e-12)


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
        require_flag("pca.rotate_narrow", self.rotate_narrow)

    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Chain:
        count = self.num_components or max(10, num_factors)
        if codes.shape[1] <= count and not self.rotate_narrow:
            return Chain()
        return Chain.of(subtract=codes.mean(axis=0), project=principal_axes(codes)[1][:, :count])


@dataclass(frozen=True)
class Unrepeated(Step):
    """Drops each code that is mostly a function of those kept before it.

    Principal components come with their harmonics: after x there is one like x squared.
    """

    max_explained: float = 0.3

    def __post_init__(self) -> None:
        require_between("unrepeated.max_explained", self.max_explained, 0, 1)

    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Chain:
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
        return Chain.of(project=np.arange(codes.shape[1])[:, None] == (kept or [0]))


@dataclass(frozen=True)
class ICA(Step):
    """FastICA to as many white components as there are codes. Put PCA first for wide codes."""

    max_iterations: int = 1000

    def __post_init__(self) -> None:
        require_count("ica.max_iterations", self.max_iterations)

    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Chain:
        from sklearn.decomposition import FastICA
        from sklearn.exceptions import ConvergenceWarning

        width = codes.shape[1]
        _require_mixable("ica", width)
        mean, (variances, axes) = codes.mean(axis=0), principal_axes(codes)
        rank = np.count_nonzero(variances > 1e-10 * variances[0])
        matrix = np.zeros((width, width))  # Directions without variance become dead codes.
        if rank:
            whitening = axes[:, :rank] / np.sqrt(variances[:rank])
            model = FastICA(whiten=False, max_iter=self.max_iterations, random_state=random_state)
            # Gaussian directions never converge, and any rotation of them is as good.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                matrix[:, :rank] = whitening @ model.fit((codes - mean) @ whitening).components_.T
        return Chain.of(subtract=mean, project=matrix)


@dataclass(frozen=True)
class Rotation(Step):
    """A random rotation, which keeps informativeness and removes disentanglement."""

    seed: int = 0

    def __post_init__(self) -> None:
        require_seed("rotation.seed", self.seed)

    def fit(self, codes: np.ndarray, num_factors: int, random_state: RandomState) -> Chain:
        width = codes.shape[1]
        _require_mixable("rotation", width)
        q, r = np.linalg.qr(np.random.default_rng(self.seed).normal(size=(width, width)))
        return Chain.of(project=q * np.sign(np.diag(r)))
