"""One encoder's codes for one set of images, in two files that only grow."""

import os
import zlib
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from disent_cl import console, parallel
from disent_cl.data import locations
from disent_cl.data.datasets import ImageData
from disent_cl.data.encoding import Encode
from disent_cl.data.store import MappedRows

FORMAT_VERSION = 2
INDEX, CODES = "index.bin", "codes.f32"
ENTRY = np.dtype([("id", "<i8"), ("width", "<u4"), ("checksum", "<u4")])  # One for each row.
BLOCK = 256
RESIDENT_BYTES = 3 * 2**30


def writing() -> AbstractContextManager[None]:
    return locations.storing("codes", locations.cache_folder(), locations.CACHE_VARIABLE)


class CodeTable:
    """Image ids -> codes. A stored row is checked at its first use; a bad one empties the table."""

    def __init__(self, data: ImageData, encode: Encode, folder: Path) -> None:
        self._data, self._encode = data, encode
        self._index_path, self._codes_path = folder / INDEX, folder / CODES
        with writing():
            self._index_path.touch()
            self._codes_path.touch()
        whole_entries = self._index_path.stat().st_size // ENTRY.itemsize
        entries = np.fromfile(self._index_path, ENTRY, whole_entries)
        ids, widths = entries["id"], entries["width"]
        is_sound = (ids >= 0) & (ids < data.num_images) & (widths > 0) & (widths == widths[:1])
        if is_sound.all():
            self._keep(entries)
        else:
            self._start_again()
        self.prepare(ids[:1] if self._count else np.zeros(1, np.int64))  # Settles the width.

    def _keep(self, entries: np.ndarray) -> None:
        """Cuts both files to those of `entries` whose row is whole."""
        self._rows: MappedRows | None = None
        self._width = int(entries["width"][0]) if len(entries) else 1
        self._count = min(len(entries), self._codes_path.stat().st_size // (4 * self._width))
        with writing():
            os.truncate(self._index_path, ENTRY.itemsize * self._count)
            os.truncate(self._codes_path, 4 * self._width * self._count)
        entries, images = entries[: self._count], self._data.num_images
        self._slots = np.zeros(images, np.int32)  # 1 + the row, or 0 if not encoded yet.
        self._slots[entries["id"]] = np.arange(1, self._count + 1)
        self._checksums = np.zeros(images, np.uint32)
        self._checksums[entries["id"]] = entries["checksum"]
        self._checked = np.zeros(images, bool)

    def prepare(self, ids: np.ndarray) -> None:
        """Encodes the images that are new, in full batches."""
        unchecked = ids[~self._checked[ids]]
        if not unchecked.size:
            return
        unchecked = np.unique(unchecked)
        if not self._are_intact(unchecked[self._slots[unchecked] > 0]):
            self._start_again()
            unchecked = np.unique(ids)
        new = unchecked[self._slots[unchecked] == 0].astype(np.int64)
        blocks = [new[start : start + BLOCK] for start in range(0, len(new), BLOCK)]
        images = parallel.prefetch(self._data.observations, blocks)
        bar = console.progress("Encoding", total=len(new), unit=" images", disable=len(blocks) < 2)
        with bar:
            for block, observations in zip(blocks, images, strict=True):
                self._append(block, np.ascontiguousarray(self._encode(observations), np.float32))
                bar.update(len(block))
        self._checked[unchecked] = True

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        self.prepare(ids)
        return self._take(ids)

    def _take(self, ids: np.ndarray) -> np.ndarray:
        if self._rows is None:
            shape = (self._count, self._width)
            self._rows = MappedRows(self._codes_path, shape, np.float32, RESIDENT_BYTES)
        return self._rows.take(self._slots[ids] - 1)

    def _are_intact(self, ids: np.ndarray) -> bool:
        blocks = (ids[start : start + BLOCK] for start in range(0, len(ids), BLOCK))
        return all(
            np.array_equal(_checksums(block, self._take(block)), self._checksums[block])
            for block in blocks
        )

    def _append(self, ids: np.ndarray, codes: np.ndarray) -> None:
        entries = np.empty(len(ids), ENTRY)
        entries["id"], entries["width"] = ids, codes.shape[1]
        entries["checksum"] = self._checksums[ids] = _checksums(ids, codes)
        for path, array in (self._codes_path, codes), (self._index_path, entries):
            with writing(), path.open("ab") as file:
                file.write(array.tobytes())
        self._slots[ids] = self._count + np.arange(1, len(ids) + 1)
        self._count, self._width, self._rows = self._count + len(ids), codes.shape[1], None

    def _start_again(self) -> None:
        console.say("The cached codes were damaged, and are computed again.")
        self._keep(np.empty(0, ENTRY))


def _checksums(ids: np.ndarray, codes: np.ndarray) -> list[int]:
    """Each covers a row and the id that it belongs to."""
    return [zlib.crc32(row, image) for image, row in zip(ids.tolist(), codes, strict=True)]
