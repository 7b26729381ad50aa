"""Users' own data: a folder of images, or an array file."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from disent_cl.data import arrays, decoding, naming, tables
from disent_cl.data.datasets import ImageData, from_table
from disent_cl.data.factors import Factors, encode_factors
from disent_cl.data.score_files import FACTOR_KEYS
from disent_cl.data.store import Contents, open_store
from disent_cl.errors import DataError

PREFIX = "path:"
IMAGE_KEYS = ("images", "imgs", "image", "x")
TABLE_NAMES = ("factors", "labels", "metadata", "attributes")


def absolute_name(name: str) -> str:
    """Results record a name that means the same data from any folder."""
    if not name.startswith(PREFIX):
        return name
    return PREFIX + os.path.abspath(os.path.expanduser(name.removeprefix(PREFIX).strip()))


def load(name: str, fit: str) -> ImageData:
    name = absolute_name(name)
    path = Path(name.removeprefix(PREFIX))
    if path.is_dir():
        files = list_images(path)
        factors, paths = _folder_factors(path, files), [os.path.join(path, file) for file in files]
        store = open_store(f"{name} ({fit})", paths, lambda: folder_images(paths, fit))
    else:
        factors = _array_factors(path)
        store = open_store(f"{name} ({fit})", [path], lambda: array_images(path, fit))
    if factors is None:
        data = ImageData(name, store, str(path))
    else:
        if len(factors.values) != len(store):
            raise DataError(
                f"{path} has {len(store)} images but {len(factors.values)} rows of factors. "
                "Give one row per image."
            )
        varies = factors.values.max(axis=0) > 0
        names = [n for n, keep in zip(factors.names, varies, strict=True) if keep]
        source = (name, store, str(path))
        data = (
            from_table(*source, Factors(factors.values[:, varies], names, {}, []))
            if names
            else ImageData(*source)
        )
        data.notes = factors.notes + [
            f"'{n}' never changes and is left out." for n in factors.names if n not in names
        ]
    data.imagenet_scaling = store.shape[3] == 3
    return data


def list_images(folder: Path) -> list[str]:
    """Relative paths in sorted order, without hidden files and files of other kinds."""
    files, seen = [], set()
    for parent, children, names in os.walk(folder, followlinks=True):
        repeated = os.path.realpath(parent) in seen
        seen.add(os.path.realpath(parent))
        children[:] = (
            [] if repeated else sorted(c for c in children if c[0] != "." and c != "__MACOSX")
        )
        relative = Path(parent).relative_to(folder)
        for name in [] if repeated else names:
            if name[0] != "." and os.path.splitext(name)[1].lower() in decoding.SUFFIXES:
                files.append((relative / name).as_posix())
    if not files:
        kinds = ", ".join(sorted(decoding.SUFFIXES))
        raise DataError(f"{folder} has no images. Put files of these kinds in it: {kinds}.")
    return sorted(files)


def folder_images(paths: list[str], fit: str) -> Contents:
    channels = 1 if all(map(decoding.is_grey, paths)) else 3
    return Contents(
        len(paths), decoding.decode_all(lambda p: decoding.decode(p, channels, fit), paths)
    )


def _array_file(path: Path) -> arrays.ArrayFile:
    if not path.exists():
        raise DataError(f"{path} does not exist. Give a folder of images or an array file.")
    if path.suffix.lower() not in arrays.SUFFIXES:
        raise DataError(
            f"{path} is no folder and none of {', '.join(arrays.SUFFIXES)}. Give one of these."
        )
    return arrays.ArrayFile(path)


def array_images(path: Path, fit: str) -> Contents:
    file = _array_file(path)
    key = file.find(*IMAGE_KEYS) or (file.names[0] if len(file.names) == 1 else None)
    if key is None or not file.shape(key)[0]:
        raise DataError(f"{path} holds {file.names}. Save the pictures in it as 'images'.")

    def chunks() -> Iterator[np.ndarray]:
        first = decoding.channels_last(next(file.chunks(key)), path)
        if first.dtype == np.uint8 and first.max() > 1:
            scale = 255.0
        else:
            ends = np.array([(c.min(), c.max()) for c in file.chunks(key)], np.float64)
            scale = decoding.full_scale(first.dtype, ends.min(), ends.max(), path)
        for chunk in file.chunks(key):
            yield decoding.from_array(chunk, scale, path, fit)

    return Contents(file.shape(key)[0], chunks())


def _array_factors(path: Path) -> Factors | None:
    file = _array_file(path)
    key = file.find(*FACTOR_KEYS)
    if key is None:
        return None
    values, names = (
        file.read(key),
        file.read("factor_names") if "factor_names" in file.names else None,
    )
    if values.ndim == 2 and values.shape[1] > len(values) and values.shape[1] > 100:
        raise DataError(
            f"'{key}' in {path} has shape {values.shape}. Transpose it to [images, factors]."
        )
    return encode_factors(values, path, names)


def _folder_factors(folder: Path, files: list[str]) -> Factors | None:
    found = sorted(p for p in folder.glob("[!.~]*") if p.suffix.lower() in tables.SUFFIXES)
    found = [p for p in found if p.stem.lower() in TABLE_NAMES] or found
    if not found:
        return None
    if len(found) > 1:
        raise DataError(
            f"{folder} has several tables ({', '.join(p.name for p in found)}). "
            "Keep one, or call only the one with the factors factors.csv."
        )
    table = tables.read_table(found[0])
    column = naming.column_of_names(table, files, found[0])
    images = naming.match_names(table[column], files, found[0])
    factors = encode_factors(table.drop(columns=column), found[0])
    factors.values = factors.values[np.argsort(images)]
    return factors if factors.names else None
