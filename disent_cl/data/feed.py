"""Training batches as a function of the seed and the step."""

import functools
import math
from typing import Any

import numpy as np

from disent_cl.data.datasets import as_image_data
from disent_cl.errors import DataError


class Feed:
    """Shuffles stored images once an epoch, and samples any other dlib data set afresh."""

    def __init__(self, data: Any, batch_size: int, seed: int) -> None:
        self.data, self.batch_size, self.seed = as_image_data(data), batch_size, seed
        self.stored = self.data.has_ids
        self.resident = False  # Whether the device holds `all_pixels`.
        self._ids = self.data.training_ids
        self.num_images = self.data.num_images if self._ids is None else len(self._ids)
        if self.stored and self.num_images < batch_size:
            raise DataError(
                f"{data.name} has {self.num_images} training images, fewer than one batch of "
                f"{batch_size}. Add images, or bind model.batch_size to at most {self.num_images}."
            )
        image_bytes = math.prod(data.observation_shape)
        self.batch_bytes = batch_size * image_bytes
        self.total_bytes = self.num_images * image_bytes if self.stored else math.inf
        self.steps_per_epoch = max(1, self.num_images // batch_size)

    def batch(self, step: int) -> dict[str, np.ndarray]:
        """A step's images, or only their places where the device holds them all."""
        if self.resident:
            return {"rows_of_pixels": self.rows(step).astype(np.int32)}
        return {"pixels": self.pixels(step)}

    def batch_with(self, factors: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Like `batch`, for images of a grid that have these factors."""
        random_state = np.random.RandomState(rng.bit_generator)
        if not self.stored:
            images = self.data.sample_observations_from_factors(factors, random_state)
            return {"pixels": _to_bytes(images)}
        ids = self.data.ids_from_factors(factors, random_state)
        if self.resident:
            return {"rows_of_pixels": ids.astype(np.int32)}
        return {"pixels": self.data.pixels(ids)}

    def rows(self, step: int) -> np.ndarray:
        """Positions in `all_pixels`. An epoch drops the images that do not fill a batch."""
        epoch, batch = divmod(step, self.steps_per_epoch)
        order = _shuffled(self.num_images, self.seed, epoch)
        return order[batch * self.batch_size : (batch + 1) * self.batch_size]

    def all_pixels(self) -> np.ndarray:
        return self.data.pixels(self._to_ids(np.arange(self.num_images)))

    def pixels(self, step: int) -> np.ndarray:
        """uint8 [batch, height, width, channels]."""
        if self.stored:
            return self.data.pixels(self._to_ids(self.rows(step)))
        return _to_bytes(self.observations(step))

    def observations(self, step: int) -> np.ndarray:
        """The same as float32 in [0, 1]."""
        if self.stored:
            return self.data.observations(self._to_ids(self.rows(step)))
        random_state = np.random.RandomState([self.seed, step])
        return np.asarray(self.data.sample_observations(self.batch_size, random_state), np.float32)

    def _to_ids(self, rows: np.ndarray) -> np.ndarray:
        return rows if self._ids is None else self._ids[rows]


def _to_bytes(images: Any) -> np.ndarray:
    return np.round(255 * np.asarray(images)).astype(np.uint8)


@functools.lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(np.arange(count, dtype=np.int32))
