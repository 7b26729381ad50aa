"""A data set's images as the array that dlib's classes hold in memory."""

from collections.abc import Callable
from typing import Any

import numpy as np


class ImageView:
    """Indexes like a read-only array [images, ...], and reads only the images asked for."""

    def __init__(self, count: int, read: Callable[[np.ndarray], np.ndarray]) -> None:
        first = read(np.zeros(1, np.int64))
        self.shape, self.dtype, self.ndim = (count, *first.shape[1:]), first.dtype, first.ndim
        self._read = read

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        rows, *within = index if isinstance(index, tuple) else (index,)
        if rows is Ellipsis:
            rows, within = slice(None), [..., *within]
        rows = self._row_numbers(rows)
        images = self._read(rows.ravel()).reshape(*rows.shape, *self.shape[1:])
        return images[(*[slice(None)] * rows.ndim, *within)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def _row_numbers(self, rows: Any) -> np.ndarray:
        if isinstance(rows, slice):
            return np.arange(*rows.indices(len(self)))
        rows = np.asarray(rows)
        if rows.dtype == bool:
            return np.flatnonzero(rows)
        if ((rows < -len(self)) | (rows >= len(self))).any():
            raise IndexError(f"An index is out of bounds for {len(self)} images.")
        return np.asarray(rows.astype(np.int64) % len(self))
