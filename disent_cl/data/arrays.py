"""Reads .npy, .npz, HDF5 and MATLAB files, in pieces where it can, and never unpickles."""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from disent_cl.errors import DataError, UserError

SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".mat")
IMAGE_KEYS = ("images", "imgs", "image", "x")
CHUNK_BYTES = 2**24


class ArrayFile:
    """The named arrays of one file. An .npy file has one, called after the file."""

    def __init__(self, path: Path) -> None:
        self.path, self._suffix = path, path.suffix.lower()
        self._whole: dict[str, np.ndarray] = {}
        with self._reading():
            if self._suffix == ".mat":
                self._whole = _read_matlab(path)
                self.names = list(self._whole)
            elif self._suffix == ".npy":
                self.names = [path.stem]
            elif self._suffix == ".npz":
                with zipfile.ZipFile(path) as archive:
                    self.names = [name.removesuffix(".npy") for name in archive.namelist()]
            else:
                with self._hdf5() as file:
                    found: list[str] = []
                    file.visit(found.append)
                    self.names = [name for name in found if hasattr(file[name], "shape")]

    def find(self, *wanted: str) -> str | None:
        """The first of these names that the file has, in any letter case."""
        known = {name.lower(): name for name in self.names}
        return next((known[name] for name in wanted if name in known), None)

    def shape(self, name: str) -> tuple[int, ...]:
        return self.header(name)[0]

    def header(self, name: str) -> tuple[tuple[int, ...], np.dtype]:
        with self._open(name, values=False) as (shape, dtype, _):
            return shape, dtype

    def read(self, name: str) -> np.ndarray:
        chunks = list(self.chunks(name))
        return np.concatenate(chunks) if chunks else np.zeros(self.shape(name))

    def chunks(self, name: str) -> Iterator[np.ndarray]:
        with self._open(name) as (shape, dtype, source):
            if source is None:
                raise DataError(
                    f"'{name}' in {self.path} holds pickled Python objects, which are unsafe to "
                    "load. Save it as numbers or as text, for instance with array.astype(str)."
                )
            row_bytes = max(1, math.prod(shape[1:]) * dtype.itemsize)
            step = max(1, CHUNK_BYTES // row_bytes)
            if blocks := getattr(source, "chunks", None):
                step = math.ceil(step / blocks[0]) * blocks[0]  # Unpack each HDF5 block once.
            for start in range(0, shape[0], step):
                if hasattr(source, "shape"):
                    yield source[start : start + step]
                else:
                    rows = min(step, shape[0] - start)
                    yield np.frombuffer(source.read(rows * row_bytes), dtype).reshape(
                        rows, *shape[1:]
                    )

    @contextlib.contextmanager
    def _open(
        self, name: str, values: bool = True
    ) -> Iterator[tuple[tuple[int, ...], np.dtype, Any]]:
        with self._reading(), contextlib.ExitStack() as stack:
            if self._suffix == ".mat":
                yield self._whole[name].shape, self._whole[name].dtype, self._whole[name]
                return
            if self._suffix not in (".npy", ".npz"):
                dataset = stack.enter_context(self._hdf5())[name]
                yield dataset.shape or (0,), dataset.dtype, dataset
                return
            stream: IO[bytes]
            if self._suffix == ".npy":
                stream = stack.enter_context(self.path.open("rb"))
            else:
                archive = stack.enter_context(zipfile.ZipFile(self.path))
                stream = stack.enter_context(archive.open(f"{name}.npy"))
            old = npy.read_magic(stream) == (1, 0)
            header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, fortran, dtype = header(stream)
            source: Any = None if dtype.hasobject else stream
            if fortran and source and values:
                flat = np.frombuffer(stream.read(math.prod(shape) * dtype.itemsize), dtype)
                source = flat.reshape(shape, order="F")
            yield shape or (0,), dtype, source

    def _hdf5(self) -> Any:
        import h5py

        return h5py.File(self.path, "r")

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise unreadable(self.path, error) from error


def _read_matlab(path: Path) -> dict[str, np.ndarray]:
    """Vectors lose the second axis that MATLAB gives them."""
    import h5py
    import scipy.io

    if h5py.is_hdf5(path):  # Version 7.3, which stores the axes in reverse.
        with h5py.File(path, "r") as file:
            found = {n: item[()].T for n, item in file.items() if isinstance(item, h5py.Dataset)}
    else:
        try:
            found = scipy.io.loadmat(path, squeeze_me=True)
        except (scipy.io.matlab.MatReadError, IndexError, TypeError) as error:
            raise unreadable(path, error) from error
    named = {name: values for name, values in found.items() if not name.startswith("__")}
    return {name: _samples_first(np.atleast_1d(np.squeeze(v))) for name, v in named.items()}


def _samples_first(values: np.ndarray) -> np.ndarray:
    """MATLAB stacks images as [height, width, images] or [height, width, channels, images]."""
    shape = values.shape
    is_grey_stack = len(shape) == 3 and shape[0] == shape[1] != shape[2]
    is_colour_stack = len(shape) == 4 and shape[2] <= 4 < shape[3]
    return np.moveaxis(values, -1, 0) if is_grey_stack or is_colour_stack else values


def unreadable(path: Path, error: object) -> DataError:
    """Says what a file is instead of the data that it should be."""
    if not path.is_file():
        return DataError(f"{path} is not a file. Check the path.")
    cause = (
        "is a web page, not the data" if is_web_page(path) else f"is damaged or cut off ({error})"
    )
    return DataError(f"{path} {cause}. Fetch or save it again.")


def is_web_page(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(512).lower()
    return b"<html" in start or b"<!doctype html" in start


def official_chunks(path: Path, name: str, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """The images of a published data set, which must all be there."""
    file = ArrayFile(path)
    found = file.shape(name) if name in file.names else "nothing"
    if found != shape:
        raise DataError(
            f"{path} should hold '{name}' with shape {shape}, but holds {found}. Replace it with "
            f"the complete file, or read it as your own data with dataset.name = 'path:{path}'."
        )
    return file.chunks(name)
