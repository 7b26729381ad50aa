"""dlib ground-truth data sets over the image store.

Every image has an integer id. Sampling picks ids, and looking up pixels is a separate step, so
metrics can work on ids and encode each image once.
"""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from disentanglement_lib.data.ground_truth import ground_truth_data, util
from numpy.random import RandomState

from disent_cl.data.factors import Factors
from disent_cl.data.image_view import ImageView
from disent_cl.errors import DataError

BATCH = 256
# The sets that dlib's published scores were made on.
DLIB_SETS = (
    *("dsprites_full", "dsprites_noshape", "color_dsprites", "noisy_dsprites", "scream_dsprites"),
    *("abstract_dsprites", "shapes3d", "cars3d", "smallnorb", "dummy_data"),
    *("mpi3d_toy", "mpi3d_realistic", "mpi3d_real"),
)


class Labelled(NamedTuple):
    observations: np.ndarray
    factors: np.ndarray  # [images, factors], classes
    values: np.ndarray  # The same, but a continuous factor has its numbers.


class ImageData(ground_truth_data.GroundTruthData):
    """Images without factors, and the base of the sets that have them."""

    is_grid = False  # Whether every combination of factor values has an image.
    has_ids = True  # Whether an image is the same at each draw, and so can be looked up.
    imagenet_scaling = False

    def __init__(self, name: str, store: Any, source: str) -> None:
        self.name, self.store, self.source = name, store, source
        self.factor_names: list[str] = []
        self.continuous: dict[int, np.ndarray] = {}  # By factor: each image's number.
        self.notes: list[str] = []
        self.num_images = len(store)
        self.training_ids: np.ndarray | None = None  # None: all images.

    @property
    def original(self) -> Any:
        """What users' own code gets."""
        return self

    @property
    def is_dlibs(self) -> bool:
        return self.name in DLIB_SETS

    @property
    def digest(self) -> str:
        return self.store.digest

    @property
    def factor_digest(self) -> str:
        return ""

    @property
    def images(self) -> ImageView:
        """For dlib users' scripts: all images, read as they are indexed."""
        return ImageView(self.num_images, self.observations)

    @property
    def data_shape(self) -> list[int]:
        return self.observation_shape

    @property
    def observation_shape(self) -> list[int]:
        return list(self.store.shape[1:])

    @property
    def factors_num_values(self) -> list[int]:
        return []

    @property
    def num_factors(self) -> int:
        return len(self.factors_num_values)

    def pixels(self, ids: np.ndarray) -> np.ndarray:
        return self.store.take(ids)

    def observations(self, ids: np.ndarray) -> np.ndarray:
        return np.divide(self.pixels(ids), 255, dtype=np.float32)

    def sample_ids(self, num: int, random_state: RandomState) -> tuple[np.ndarray, np.ndarray]:
        """Factors [num, factors] and the ids of images that have them."""
        return np.zeros((num, 0), np.int64), random_state.randint(self.num_images, size=num)

    def ids_from_factors(self, factors: np.ndarray, random_state: RandomState) -> np.ndarray:
        return random_state.randint(self.num_images, size=len(factors))

    def factors_of(self, ids: np.ndarray) -> np.ndarray:
        return np.zeros((len(ids), 0), np.int64)

    def shuffled_ids(self, random_state: RandomState) -> np.ndarray:
        return random_state.permutation(np.arange(self.num_images, dtype=np.int32))

    def distinct(self, random_state: RandomState) -> Iterator[Labelled]:
        """Every image once, in a random order, a batch at a time."""
        order = self.shuffled_ids(random_state)
        for start in range(0, len(order), BATCH):
            ids = order[start : start + BATCH].astype(np.int64)
            factors = self.factors_of(ids)
            values = factors.astype(np.float64)
            for factor, numbers in self.continuous.items():
                values[:, factor] = numbers[ids]
            yield Labelled(self.observations(ids), factors, values)

    def sample_factors(self, num: int, random_state: RandomState) -> np.ndarray:
        return self.sample_ids(num, random_state)[0]

    def sample(self, num: int, random_state: RandomState) -> tuple[np.ndarray, np.ndarray]:
        factors, ids = self.sample_ids(num, random_state)
        return factors, self.observations(ids)

    def sample_observations_from_factors(self, factors: Any, random_state: RandomState) -> Any:
        return self.observations(self.ids_from_factors(np.asarray(factors), random_state))


class GridData(ImageData):
    """One image per cell of a grid. It draws the same random numbers as dlib's own classes.

    Factors whose name is None are hidden: they vary at random. `ids` maps cells, in row-major
    order, to images, where the store has another order.
    """

    is_grid = True

    def __init__(
        self,
        name: str,
        store: Any,
        source: str,
        factors: Sequence[tuple[str | None, int]],
        ids: np.ndarray | None = None,
    ) -> None:
        super().__init__(name, store, source)
        self.factor_sizes = [size for _, size in factors]
        self.latent_factor_indices = [i for i, (n, _) in enumerate(factors) if n is not None]
        self.factor_names = [n for n, _ in factors if n is not None]
        self.state_space = util.SplitDiscreteStateSpace(
            self.factor_sizes, self.latent_factor_indices
        )
        self.num_images = math.prod(self.factor_sizes)
        self.factor_bases = self.num_images // np.cumprod(self.factor_sizes)
        self.num_total_factors = len(factors)
        self._ids = ids
        self._cells = None if ids is None else np.argsort(ids)

    @property
    def images(self) -> ImageView:
        """In the order of the cells, as in dlib."""
        return ImageView(self.num_images, lambda cells: self.as_dlib_holds(self._image_ids(cells)))

    def as_dlib_holds(self, ids: np.ndarray) -> np.ndarray:
        """The shape and the range of `images` differ among dlib's classes."""
        return self.observations(ids)

    @property
    def factor_digest(self) -> str:
        return "" if self._ids is None else _digest(self._ids)

    @property
    def factors_num_values(self) -> list[int]:
        return [self.factor_sizes[i] for i in self.latent_factor_indices]

    def sample_factors(self, num: int, random_state: RandomState) -> np.ndarray:
        return self.state_space.sample_latent_factors(num, random_state)

    def sample_ids(self, num: int, random_state: RandomState) -> tuple[np.ndarray, np.ndarray]:
        factors = self.sample_factors(num, random_state)
        return factors, self.ids_from_factors(factors, random_state)

    def ids_from_factors(self, factors: np.ndarray, random_state: RandomState) -> np.ndarray:
        return self.ids_of_cells(self.state_space.sample_all_factors(factors, random_state))

    def ids_of_cells(self, cells: np.ndarray) -> np.ndarray:
        """[cells, all factors, hidden ones too] -> [cells]."""
        return self._image_ids(np.asarray(np.ravel_multi_index(tuple(cells.T), self.factor_sizes)))

    def factors_of(self, ids: np.ndarray) -> np.ndarray:
        cells = np.unravel_index(
            ids if self._cells is None else self._cells[ids], self.factor_sizes
        )
        return np.column_stack([cells[axis] for axis in self.latent_factor_indices])

    def _image_ids(self, cells: np.ndarray) -> np.ndarray:
        return cells if self._ids is None else self._ids[cells]


class TableData(ImageData):
    """Images with a row of factors each. Sampling draws from `ids`, by default from all."""

    def __init__(
        self,
        name: str,
        store: Any,
        source: str,
        factors: np.ndarray,
        factor_names: Sequence[str],
        ids: np.ndarray | None = None,
    ) -> None:
        super().__init__(name, store, source)
        self.factors, self.factor_names = factors, list(factor_names)
        self.ids = np.arange(len(factors)) if ids is None else ids
        self._sizes = [int(size) + 1 for size in factors.max(axis=0)]
        self._groups: dict[int, list[np.ndarray]] = {}
        keys = self._keys(factors[self.ids])
        order = np.argsort(keys, kind="stable")
        self._sorted_keys, self._sorted_ids = keys[order], self.ids[order]
        distinct = 1 + np.count_nonzero(self._sorted_keys[1:] != self._sorted_keys[:-1])
        self.is_grid = len(self._sizes) > 1 and bool(distinct == math.prod(self._sizes))

    @property
    def factor_digest(self) -> str:
        return _digest(self.factors, *self.continuous.values())

    @property
    def factors_num_values(self) -> list[int]:
        return self._sizes

    def sample_ids(self, num: int, random_state: RandomState) -> tuple[np.ndarray, np.ndarray]:
        ids = self.ids[random_state.randint(len(self.ids), size=num)]
        return self.factors[ids].astype(np.int64), ids

    def factors_of(self, ids: np.ndarray) -> np.ndarray:
        return self.factors[ids].astype(np.int64)

    def shuffled_ids(self, random_state: RandomState) -> np.ndarray:
        return random_state.permutation(self.ids)

    def groups(self, factor: int) -> list[np.ndarray]:
        """The ids that share each value of a factor."""
        if factor not in self._groups:
            column = self.factors[self.ids, factor]
            self._groups[factor] = [self.ids[column == value] for value in np.unique(column)]
        return self._groups[factor]

    def ids_from_factors(self, factors: np.ndarray, random_state: RandomState) -> np.ndarray:
        keys = self._keys(factors)
        first, end = (
            self._sorted_keys.searchsorted(keys),
            self._sorted_keys.searchsorted(keys, "right"),
        )
        if (first == end).any():
            raise not_a_grid(self, "Setting factors freely")
        return self._sorted_ids[random_state.randint(first, end)]

    def _keys(self, factors: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(factors, np.uint8 if max(self._sizes) <= 256 else np.uint32)
        return rows.view(f"S{rows.shape[1] * rows.itemsize}").ravel()


class Rows(TableData):
    """Factors without images, for codes that are given. An observation is a row's number."""

    def __init__(self, labels: Factors) -> None:
        super().__init__("the arrays", labels.values, "", labels.values, labels.names)
        self.continuous, self.notes, self.is_grid = labels.continuous, labels.notes, False

    def observations(self, ids: np.ndarray) -> np.ndarray:
        return ids


class ForeignData(ImageData):
    """A dlib data set that is not on the image store. All that it can do is sample."""

    has_ids = False
    PATIENCE = 20  # After so many batches without a new image, all have been seen.

    def __init__(self, data: Any) -> None:
        self._data = data
        self.name = getattr(data, "name", type(data).__name__)
        self.source = getattr(data, "source", "")
        self.is_grid = getattr(data, "is_grid", True)
        self.imagenet_scaling = getattr(data, "imagenet_scaling", False)
        self.num_images = getattr(data, "num_images", None) or math.prod(self.factors_num_values)
        numbered = [f"factor {index}" for index in range(self.num_factors)]
        self.factor_names = list(getattr(data, "factor_names", None) or numbered)
        self.continuous, self.notes, self.training_ids = {}, [], None

    @property
    def original(self) -> Any:
        return self._data

    @property
    def digest(self) -> str:
        return getattr(self._data, "digest", "")

    @property
    def observation_shape(self) -> list[int]:
        return list(self._data.observation_shape)

    @property
    def num_factors(self) -> int:
        return self._data.num_factors

    @property
    def factors_num_values(self) -> list[int]:
        try:
            return self._data.factors_num_values
        except NotImplementedError:  # Most of dlib's metrics never ask.
            return []

    def sample_factors(self, num: int, random_state: RandomState) -> np.ndarray:
        return self._data.sample_factors(num, random_state)

    def sample(self, num: int, random_state: RandomState) -> tuple[np.ndarray, np.ndarray]:
        return self._data.sample(num, random_state)

    def sample_observations(self, num: int, random_state: RandomState) -> np.ndarray:
        return self._data.sample_observations(num, random_state)

    def sample_observations_from_factors(self, factors: Any, random_state: RandomState) -> Any:
        return self._data.sample_observations_from_factors(factors, random_state)

    def distinct(self, random_state: RandomState) -> Iterator[Labelled]:
        seen: set[int] = set()
        fruitless = 0
        while fruitless < self.PATIENCE:
            factors, observations = map(np.asarray, self.sample(BATCH, random_state))
            rows = {mark: row for row, mark in enumerate(fingerprints(observations))}
            new = [row for mark, row in rows.items() if mark not in seen]
            seen.update(rows)
            fruitless = 0 if new else fruitless + 1
            if new:
                yield Labelled(observations[new], factors[new], factors[new].astype(np.float64))


def as_image_data(data: Any) -> ImageData:
    """Gives any dlib ground-truth data set our interface."""
    return data if isinstance(data, ImageData) else ForeignData(data)


def fingerprints(observations: Iterable[np.ndarray]) -> list[int]:
    """Equal for equal images, within one process."""
    return [hash(image.tobytes()) for image in observations]


def _digest(*tables: np.ndarray) -> str:
    return hashlib.sha256(b"".join(table.tobytes() for table in tables)).hexdigest()[:16]


def from_table(name: str, store: Any, source: str, labels: Factors) -> ImageData:
    """A grid if each combination has equally many images, else a table."""
    factors, factor_names = labels.values, labels.names
    table = TableData(name, store, source, factors, factor_names)
    table.continuous = labels.continuous
    table.is_grid &= not labels.continuous  # Its bins would fill a grid, but its values do not.
    if not table.is_grid:
        return table
    cells = np.ravel_multi_index(tuple(factors.T), table.factors_num_values)
    counts = np.bincount(cells)
    if counts.min() < counts.max():
        return table
    axes = [*zip(factor_names, table.factors_num_values, strict=True), (None, int(counts[0]))]
    return GridData(name, store, source, axes, np.argsort(cells, kind="stable"))


def not_a_grid(
    data: ImageData, task: str, instead: str = "a metric that works on plain samples"
) -> DataError:
    return DataError(
        f"{task} needs an image for every combination of factor values, and {data.name} is no "
        f"full grid. Use a full grid, or {instead}."
    )


def require_factors(data: Any, task: str) -> None:
    if not data.num_factors:
        raise DataError(
            f"{task} needs factors, and {data.name} has none. Add a table of factors to it, or "
            "bind dataset.name to a data set that has them."
        )
