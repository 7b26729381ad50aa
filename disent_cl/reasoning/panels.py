"""From a puzzle's factor values to what a reasoner sees of its panels."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from disent_cl.data.datasets import GridData
from disent_cl.data.encoding import encoded

MOST_TABLE_BYTES = 2**31
# dlib's coarser grids, so that neighbouring values can be told apart.
DLIB_SIZES = {"abstract_dsprites": (5, 6, 3, 3, 4, 4), "shapes3d": (10, 10, 10, 4, 4, 4)}


def puzzle_sizes(data: Any, max_values: int | Sequence[int] | None) -> list[int]:
    """How many values each factor takes in puzzles."""
    limits = max_values or DLIB_SIZES.get(data.name, 10)
    return np.minimum(data.factors_num_values, limits).tolist()


def true_factors(values: np.ndarray, sizes: Sequence[int], data: Any) -> np.ndarray:
    """Spreads puzzle values over the data's values, as dlib's Quantizer does."""
    return np.floor(values * (np.asarray(data.factors_num_values) / sizes)).astype(np.int64)


class Panels:
    """Gives either `rows` [..., k] of `table` that sum to each panel's code, or the `codes`."""

    table: np.ndarray | None = None
    width: int

    def __call__(self, values: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
        raise NotImplementedError


class TrueFactors(Panels):
    """dlib's baselines: 'onehot', or 'values' from -0.5 to 0.5."""

    def __init__(self, sizes: Sequence[int], kind: str) -> None:
        self._offsets = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        table = np.eye(sum(sizes))
        if kind == "values":
            levels = np.concatenate([np.linspace(-0.5, 0.5, size) for size in sizes])
            table = np.repeat(np.eye(len(sizes)), sizes, axis=0) * levels[:, None]
        self.table, self.width = table.astype(np.float32), table.shape[1]

    def __call__(self, values: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {"rows": values + self._offsets}


class FrozenCodes(Panels):
    """A representation's codes. `data` and `encode` may work by image id.

    Every panel is encoded once, into a table, where the images and the codes are fixed and the
    table fits. Otherwise each puzzle's panels are encoded as they come.
    """

    def __init__(
        self, data: Any, encode: Callable[[Any], np.ndarray], sizes: Sequence[int]
    ) -> None:
        self._data, self._encode, self._sizes = data, encode, list(sizes)
        sample = np.asarray(data.sample_observations(1, np.random.RandomState(0)))
        self.width, by_id = encode(sample).shape[1], sample.ndim == 1
        if not (by_id and isinstance(data, GridData)):
            return
        shown = data.latent_factor_indices
        hidden = [axis for axis in range(len(data.factor_sizes)) if axis not in shown]
        shape = [*sizes, *(data.factor_sizes[axis] for axis in hidden)]
        if 4 * self.width * math.prod(shape) <= MOST_TABLE_BYTES:
            cells = np.indices(shape).reshape(len(shape), -1).T
            cells[:, : len(shown)] = true_factors(cells[:, : len(shown)], sizes, data)
            self.table = encode(data.ids_of_cells(cells[:, np.argsort([*shown, *hidden])]))

    def __call__(self, values: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
        if self.table is not None:
            looks = len(self.table) // math.prod(self._sizes)  # Values of the hidden factors.
            strides = looks * np.cumprod([1, *self._sizes[:0:-1]])[::-1]
            rows = values @ strides + rng.integers(looks, size=values.shape[:-1])
            return {"rows": rows[..., None].astype(np.int32)}
        factors = true_factors(values, self._sizes, self._data).reshape(-1, len(self._sizes))
        random_state = np.random.RandomState(rng.integers(2**32))
        batches = (
            self._data.sample_observations_from_factors(factors[start : start + 256], random_state)
            for start in range(0, len(factors), 256)
        )
        codes = np.concatenate(list(encoded(self._encode, batches)), dtype=np.float32)
        return {"codes": codes.reshape(*values.shape[:-1], self.width)}
