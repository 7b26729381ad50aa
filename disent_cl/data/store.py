"""The image store: uint8 pixels on disk, built once and memory-mapped."""

import contextlib
import errno
import hashlib
import json
import mmap
import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from disent_cl import console, locks
from disent_cl.data import locations

FORMAT_VERSION = 1
ROWS_BEFORE_RELEASE = 1024


class MappedRows:
    """A read-only array in a file. Beyond `resident_bytes` it stays out of resident memory."""

    def __init__(
        self, path: Path, shape: tuple[int, ...], dtype: type, resident_bytes: int = 0
    ) -> None:
        self.shape = shape
        self._arguments: tuple[object, ...] = (path, shape, dtype, resident_bytes)
        with path.open("rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._array: np.ndarray = np.ndarray(shape, dtype, self._map)
        self._releases = self._array.nbytes > resident_bytes and hasattr(mmap, "MADV_DONTNEED")
        self._touched = 0

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A copy or a pickle maps the same file."""
        return type(self), self._arguments

    def __len__(self) -> int:
        return self.shape[0]

    def take(self, rows: np.ndarray) -> np.ndarray:
        result = self._array.take(rows, axis=0)
        self._touched += np.size(rows)
        if self._releases and self._touched > ROWS_BEFORE_RELEASE:
            self._touched = 0
            self._map.madvise(mmap.MADV_DONTNEED)  # The pages stay in the system's file cache.
        return result


class ImageStore(MappedRows):
    """Pixels [images, height, width, channels], with the small arrays that came with them."""

    def __init__(self, folder: Path) -> None:
        record = json.loads((folder / "store.json").read_text())
        super().__init__(folder / "pixels.u8", tuple(record["shape"]), np.uint8)
        if self._array.nbytes != len(self._map):
            raise ValueError(f"The pixels in {folder} do not have the recorded shape.")
        self._arguments = (folder,)
        self.folder = folder
        self.digest: str = record["digest"]
        with np.load(folder / "arrays.npz") as arrays:
            self.arrays = dict(arrays)


@dataclass
class Contents:
    """What a source yields: `count` images in chunks [n, height, width, channels]."""

    count: int
    chunks: Iterable[np.ndarray]
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


def open_store(
    name: str, sources: Iterable[Path | str], read: Callable[[], Contents]
) -> ImageStore:
    """Opens the store called `name`, after building it if it is missing, damaged or stale."""
    signature = hashlib.sha256(str(FORMAT_VERSION).encode())
    for source in sources:
        info = os.stat(source)
        signature.update(
            repr((str(source), info.st_size, info.st_mtime_ns, info.st_ctime_ns)).encode()
        )
    cache = locations.cache_folder()
    home = cache / "images" / hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
    folder = home / signature.hexdigest()[:16]
    if (store := _open_if_sound(folder)) is not None:
        return store
    with (
        locations.storing(f"the images of {name}", cache, locations.CACHE_VARIABLE),
        locks.held(home / "lock", f"the images of {name}"),
    ):
        if (store := _open_if_sound(folder)) is not None:  # Another process has built it.
            return store
        if folder.exists():
            console.say(f"The stored images of {name} are damaged; preparing them again.")
        for outdated in filter(Path.is_dir, home.iterdir()):
            shutil.rmtree(outdated)
        _build(name, read(), folder)
        return ImageStore(folder)


def _open_if_sound(folder: Path) -> ImageStore | None:
    with contextlib.suppress(Exception):  # Damaged JSON and archives raise nearly anything.
        return ImageStore(folder)
    return None


def _build(name: str, contents: Contents, folder: Path) -> None:
    work = folder.with_suffix(".partial")
    work.mkdir()
    try:
        digest, shape, count = hashlib.sha256(), (), 0
        bar = console.progress(f"Preparing {name}", total=contents.count, unit=" images")
        with bar, (work / "pixels.u8").open("wb") as file:
            for chunk in contents.chunks:
                chunk = np.ascontiguousarray(chunk, np.uint8)
                if not count and chunk[0].nbytes * contents.count > shutil.disk_usage(work).free:
                    size = chunk[0].nbytes * contents.count / 1e9
                    raise OSError(errno.ENOSPC, f"it needs {size:.1f} GB")
                file.write(chunk.data)
                digest.update(chunk.data)
                shape, count = chunk.shape[1:], count + len(chunk)
                bar.update(len(chunk))
            file.flush()
            os.fsync(file.fileno())
        np.savez(work / "arrays.npz", allow_pickle=False, **contents.arrays)
        record = {"format_version": FORMAT_VERSION, "name": name, "shape": [count, *shape]}
        (work / "store.json").write_text(json.dumps(record | {"digest": digest.hexdigest()[:16]}))
        work.rename(folder)
    finally:
        shutil.rmtree(work, ignore_errors=True)
