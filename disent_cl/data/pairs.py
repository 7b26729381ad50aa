"""Pairs of images of a grid that differ in some factors, for weakly supervised training.

Each function gives the first and the second images' factors, [pairs, factors] twice.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from disent_cl.data import datasets

Pairs = tuple[np.ndarray, np.ndarray]


def require_grid(data: datasets.ImageData, method: str) -> None:
    datasets.require_factors(data, f"{method}, which is weakly supervised,")
    if not data.is_grid or data.num_factors < 2:
        raise datasets.not_a_grid(data, f"{method}'s pairing", "an unsupervised method")


def _ranks(count: int, factors: int, rng: Generator) -> np.ndarray:
    """Each row is a random order of the factors."""
    return rng.permuted(np.tile(np.arange(factors), (count, 1)), axis=1)


def redrawn(
    sizes: Sequence[int], count: int, most: int | None, rng: Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Locatello et al. 2020: a coin decides whether one factor is drawn again, or `most`.

    None draws that number from 1 to all but one. A new value may equal the old one. The third
    array has one of each pair's redrawn factors.
    """
    first, other = rng.integers(sizes, size=(2, count, len(sizes)))
    many = rng.integers(1, len(sizes), count) if most is None else most
    changed = np.where(rng.random(count) < 0.5, 1, many)
    ranks = _ranks(count, len(sizes), rng)
    return first, np.where(ranks < changed[:, None], other, first), ranks.argmin(axis=1)


def changed(sizes: Sequence[int], count: int, rng: Generator) -> Pairs:
    """From one factor to all but one take another value, each with equal chance."""
    first = rng.integers(sizes, size=(count, len(sizes)))
    other = (first + rng.integers(1, np.maximum(sizes, 2), first.shape)) % sizes
    number = rng.integers(1, len(sizes), (count, 1))
    return first, np.where(_ranks(count, len(sizes), rng) < number, other, first)


def laplace(
    sizes: Sequence[int], count: int, moving: Sequence[int], rate: float, rng: Generator
) -> Pairs:
    """Klindt et al. 2021: each moving factor takes a step, mostly a small one or none.

    Where none has moved, a random one must.
    """

    def step(values: np.ndarray, size: int, may_stay: bool) -> np.ndarray:
        distances = np.abs(np.arange(size) - values[:, None])
        logits = np.where(may_stay | (distances > 0), -distances * rate / np.log(size), -np.inf)
        return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)

    first = rng.integers(sizes, size=(count, len(sizes)))
    second = first.copy()
    for factor in moving:
        second[:, factor] = step(first[:, factor], sizes[factor], may_stay=True)
    forced = np.where((first == second).all(axis=1), rng.choice(moving, count), -1)
    for factor in moving:
        rows = forced == factor
        second[rows, factor] = step(first[rows, factor], sizes[factor], may_stay=False)
    return first, second
