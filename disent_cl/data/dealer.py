"""Holds images out for a metric that does its own sampling."""

from typing import Any

import numpy as np
from disentanglement_lib.data.ground_truth import ground_truth_data
from numpy.random import RandomState

from disent_cl.data.datasets import ImageData, fingerprints
from disent_cl.errors import DataError

TRIES = 30  # To find an unused image with given factors.
REMEDY = (
    "Draw fewer, write the metric with disent_cl.metric, or allow repeats with "
    "evaluation.protocol = 'published'."
)


class Dealer(ground_truth_data.GroundTruthData):
    """A data set that gives no image twice, so a test set cannot overlap a training set.

    A draw that asks for more than is left gets two thirds of that, and so fewer rows. The first
    draw never takes more than two thirds.
    """

    def __init__(self, data: ImageData, random_state: RandomState) -> None:
        self._data, self._unseen = data, data.distinct(random_state)
        self._ready: list[tuple[np.ndarray, np.ndarray]] = []  # (factors, image)
        self._given: set[int] = set()
        self._repeats = 0
        self.shortfalls: list[str] = []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._data.original, name)

    @property
    def num_factors(self) -> int:
        return self._data.num_factors

    @property
    def factors_num_values(self) -> list[int]:
        return self._data.factors_num_values

    @property
    def observation_shape(self) -> list[int]:
        return self._data.observation_shape

    def sample(self, num: int, random_state: RandomState) -> tuple[np.ndarray, np.ndarray]:
        self._look_ahead(num + num // 2 + 1)
        left = len(self._ready)
        count = num if self._given and num <= left else min(num, 2 * left // 3)
        if count < num:
            self.shortfalls.append(f"asked for {num} images, and only {count} could be spared")
        if not count:
            raise DataError(f"The metric has used every image of {self._data.name}. {REMEDY}")
        dealt, self._ready = self._ready[:count], self._ready[count:]
        factors, images = map(np.stack, zip(*dealt, strict=True))
        self._given.update(fingerprints(images))
        return factors, images

    def sample_factors(self, num: int, random_state: RandomState) -> np.ndarray:
        return self._data.sample_factors(num, random_state)

    def sample_observations_from_factors(self, factors: Any, random_state: RandomState) -> Any:
        """Factors can force a repeat. More than one in a hundred images are refused."""
        factors = np.asarray(factors)
        images = np.array(self._data.sample_observations_from_factors(factors, random_state))
        rows = self._take_unused(images, np.arange(len(images)))
        for _ in range(TRIES):
            if len(rows):
                images[rows] = self._data.sample_observations_from_factors(
                    factors[rows], random_state
                )
                rows = self._take_unused(images, rows)
        self._repeats += len(rows)
        if self._repeats > len(self._given) // 100:
            raise DataError(
                f"The metric asks for images of {self._data.name} that it has had already, so a "
                f"predictor could be tested on what it was fitted on. {REMEDY}"
            )
        self._ready = self._unused(self._ready)
        return images

    def _take_unused(self, images: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Marks these rows' images as given. Returns the rows whose image was given before."""
        used = []
        for row, mark in zip(rows, fingerprints(images[rows]), strict=True):
            if mark in self._given:
                used.append(row)
            self._given.add(mark)
        return np.array(used, np.int64)

    def _look_ahead(self, count: int) -> None:
        while len(self._ready) < count and (batch := next(self._unseen, None)):
            self._ready += self._unused([*zip(batch.factors, batch.observations, strict=True)])

    def _unused(self, pairs: list[Any]) -> list[Any]:
        marks = fingerprints([image for _, image in pairs])
        return [pair for pair, mark in zip(pairs, marks, strict=True) if mark not in self._given]
