"""Users' own data: a folder of images, or an array file."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from disent_cl.data import arrays, decoding, folders, image_files
from disent_cl.data.datasets import ImageData, from_table
from disent_cl.data.decoding import Range
from disent_cl.data.store import Contents, open_store
from disent_cl.errors import DataError

PREFIX = "path:"


def absolute_name(name: str) -> str:
    """Results record a name that means the same data from any folder."""
    if not name.startswith(PREFIX):
        return name
    return PREFIX + os.path.abspath(os.path.expanduser(name.removeprefix(PREFIX).strip()))


def load(name: str, fit: str) -> ImageData:
    from disent_cl.data import labels  # It needs pandas, which the published sets do not wait for.

    name = absolute_name(name)
    path, store_name = Path(name.removeprefix(PREFIX)), f"{name} ({fit})"
    if path.is_dir():
        listing = folders.list_folder(path)
        factors = labels.of_folder(path, listing)
        paths = [os.path.join(path, image) for image in listing.images]
        store = open_store(store_name, paths, lambda: image_files.read_images(paths, fit))
    else:
        factors = labels.of_array_file(*_images_in(path))
        store = open_store(store_name, [path], lambda: array_images(path, fit))
    source = (name, store, str(path))
    data = from_table(*source, factors) if factors.names else ImageData(*source)
    data.notes = [*factors.notes, *store.arrays["notes"].tolist()]
    data.imagenet_scaling = store.shape[3] == 3
    return data


def _images_in(path: Path) -> tuple[arrays.ArrayFile, str]:
    if not path.exists():
        raise DataError(f"{path} does not exist. Give a folder of images or an array file.")
    if path.suffix.lower() not in arrays.SUFFIXES:
        raise DataError(
            f"{path} is no folder and none of {', '.join(arrays.SUFFIXES)}. Give one of these."
        )
    file = arrays.ArrayFile(path)
    stacks = [name for name in file.names if len(file.shape(name)) > 2 or len(file.names) == 1]
    key = file.find(*arrays.IMAGE_KEYS) or (stacks[0] if len(stacks) == 1 else None)
    if key is None or not file.shape(key)[0]:
        raise DataError(f"{path} holds {file.names}. Save the pictures in it as 'images'.")
    return file, key


def array_images(path: Path, fit: str, trained: Range | None = None) -> Contents:
    file, key = _images_in(path)
    first = decoding.channels_last(next(file.chunks(key)), path)
    if first.dtype.kind not in "buif":
        raise DataError(f"'{key}' in {path} holds no numbers. Save the pixels as 'images'.")
    if first.dtype == np.uint8 and first.max() > 1:
        scale = 255.0
    else:
        ends = np.array([(c.min(), c.max()) for c in file.chunks(key)], np.float64)
        scale = decoding.full_scale(first.dtype, ends.min(), ends.max(), path, trained)

    def chunks() -> Iterator[np.ndarray]:
        for chunk in file.chunks(key):
            yield decoding.from_array(chunk, scale, path, fit)

    ranges = [(0, scale)] if scale > 255 else []
    return Contents(file.shape(key)[0], chunks(), decoding.record(ranges))
