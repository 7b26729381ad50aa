"""Encodes each image of a data set at most once.

Metrics get a copy of the data whose observations are image ids, and a `CodeTable` as their
representation function. They draw the same random numbers as they would with images.
"""

import contextlib
import copy
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from disent_cl import console, parallel
from disent_cl.data.datasets import ImageData
from disent_cl.data.locations import cache_folder
from disent_cl.data.store import MappedRows

FORMAT_VERSION = 1
BLOCK = 256
RESIDENT_BYTES = 3 * 2**30
DEFAULT_BUDGET_GB = 8

Encode = Callable[[np.ndarray], np.ndarray]


class CodeTable:
    """Image ids -> codes. The two files in `folder` only grow: first the codes, then their ids."""

    def __init__(self, data: ImageData, encode: Encode, folder: Path) -> None:
        self._data, self._encode = data, encode
        self._codes_path, self._ids_path = folder / "codes.f32", folder / "ids.i64"
        self._width = encode(data.observations(np.zeros(1, np.int64))).shape[1]
        self._codes_path.touch()
        self._ids_path.touch()
        ids = np.fromfile(self._ids_path, np.int64, self._ids_path.stat().st_size // 8)
        self._count = min(len(ids), self._codes_path.stat().st_size // (4 * self._width))
        os.truncate(self._ids_path, 8 * self._count)
        os.truncate(self._codes_path, 4 * self._width * self._count)
        self._slots = np.zeros(data.num_images, np.int32)  # 1 + the row, or 0 if not encoded yet.
        self._slots[ids[: self._count]] = np.arange(1, self._count + 1)
        self._rows: MappedRows | None = None

    def prepare(self, ids: np.ndarray) -> None:
        """Encodes the images that are new, in full batches."""
        new = np.unique(ids[self._slots[ids] == 0]).astype(np.int64)
        blocks = [new[start : start + BLOCK] for start in range(0, len(new), BLOCK)]
        bar = console.progress("Encoding", total=len(new), unit=" images")
        with bar, self._codes_path.open("ab") as codes, self._ids_path.open("ab") as known:
            for block, images in zip(
                blocks, parallel.prefetch(self._data.observations, blocks), strict=True
            ):
                codes.write(np.ascontiguousarray(self._encode(images), np.float32).data)
                known.write(block.data)
                self._slots[block] = self._count + np.arange(1, len(block) + 1)
                self._count += len(block)
                self._rows = None
                bar.update(len(block))

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        if not self._slots[ids].all():
            self.prepare(ids)
        if self._rows is None:
            shape = (self._count, self._width)
            self._rows = MappedRows(self._codes_path, shape, np.float32, RESIDENT_BYTES)
        return self._rows.take(self._slots[ids] - 1)


@contextlib.contextmanager
def looked_up(data: Any, encode: Encode, key: str | None = None) -> Iterator[tuple[Any, Encode]]:
    """The data and the function to score with. `encode` must be deterministic.

    With a `key` that identifies it, later processes reuse the codes.
    """
    if not isinstance(data, ImageData):
        yield data, encode
        return
    by_id = copy.copy(data)
    by_id.observations = np.asarray  # type: ignore[method-assign,assignment]
    root = cache_folder() / "codes"
    root.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        stack.callback(_trim, root)
        folder = root / f"{FORMAT_VERSION}-{data.digest}-{key}"
        if key and stack.enter_context(_claim(folder)):
            folder.mkdir(exist_ok=True)
            os.utime(folder)
        else:
            folder = Path(tempfile.mkdtemp(dir=root))
            stack.enter_context(_claim(folder))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield by_id, CodeTable(data, encode, folder)


@contextlib.contextmanager
def _claim(folder: Path) -> Iterator[bool]:
    """Whether this process got the folder to itself."""
    lock = filelock.FileLock(f"{folder}.lock")
    with contextlib.suppress(filelock.Timeout):
        lock.acquire(timeout=0)
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            os.unlink(lock.lock_file)
            lock.release()


def _trim(root: Path) -> None:
    """Deletes the tables that were used longest ago, down to the budget."""
    room = float(os.environ.get("DISENT_CL_CODE_CACHE_GB", DEFAULT_BUDGET_GB)) * 1e9
    tables = []
    for codes in root.glob("*/codes.f32"):
        with contextlib.suppress(FileNotFoundError):  # Another process trims too.
            tables.append((codes.parent.stat().st_mtime, codes.stat().st_size, codes.parent))
    for _, size, folder in sorted(tables, reverse=True):
        room -= size
        if room < 0:
            with _claim(folder) as unused:
                if unused:
                    shutil.rmtree(folder, ignore_errors=True)
