"""Users' own data: a folder of images, or an array file."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from disent_cl.data import arrays, pictures, tables
from disent_cl.data.datasets import ImageData, from_table
from disent_cl.data.factors import Factors, encode_factors
from disent_cl.data.store import Contents, ImageStore, open_store
from disent_cl.errors import DataError

PREFIX = "path:"
IMAGE_KEYS = ("images", "imgs", "image", "x")
FACTOR_KEYS = ("factors", "labels", "latents_classes", "latents/classes", "y")
TABLE_NAMES = ("factors", "labels", "metadata", "attributes")


def absolute_name(name: str) -> str:
    """Results record a name that means the same data from any folder."""
    if not name.startswith(PREFIX):
        return name
    return PREFIX + os.path.abspath(os.path.expanduser(name.removeprefix(PREFIX).strip()))


def load(name: str) -> ImageData:
    name = absolute_name(name)
    path = Path(name.removeprefix(PREFIX))
    files = list_images(path) if path.is_dir() else None
    factors = _array_factors(path) if files is None else _folder_factors(path, files)
    store = open_images(path, files)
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
            from_table(*source, factors.values[:, varies], names) if names else ImageData(*source)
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
            if name[0] != "." and os.path.splitext(name)[1].lower() in pictures.SUFFIXES:
                files.append((relative / name).as_posix())
    if not files:
        kinds = ", ".join(sorted(pictures.SUFFIXES))
        raise DataError(f"{folder} has no images. Put files of these kinds in it: {kinds}.")
    return sorted(files)


def open_images(path: Path, files: list[str] | None) -> ImageStore:
    """The store of an array file, or of `files` in a folder."""
    if files is None:
        return open_store(PREFIX + str(path), [path], lambda: _array_images(path))
    paths = [os.path.join(path, file) for file in files]

    def read() -> Contents:
        channels = 1 if all(map(pictures.is_grey, paths)) else 3
        return Contents(
            len(paths), pictures.decode_all(lambda p: pictures.decode(p, channels), paths)
        )

    return open_store(PREFIX + str(path), paths, read)


def _array_file(path: Path) -> arrays.ArrayFile:
    if not path.exists():
        raise DataError(f"{path} does not exist. Give a folder of images or an array file.")
    if path.suffix.lower() not in arrays.SUFFIXES:
        raise DataError(
            f"{path} is neither a folder nor one of {', '.join(arrays.SUFFIXES)}. Give one of those."
        )
    return arrays.ArrayFile(path)


def _array_images(path: Path) -> Contents:
    file = _array_file(path)
    key = file.find(*IMAGE_KEYS) or (file.names[0] if len(file.names) == 1 else None)
    if key is None or not file.shape(key)[0]:
        raise DataError(f"{path} holds {file.names}. Save the pictures in it as 'images'.")

    def chunks() -> Iterator[np.ndarray]:
        first = pictures.channels_last(next(file.chunks(key)), path)
        if first.dtype == np.uint8 and first.max() > 1:
            scale = 255.0
        else:
            ends = np.array([(c.min(), c.max()) for c in file.chunks(key)], np.float64)
            scale = pictures.full_scale(first.dtype, ends.min(), ends.max(), path)
        for chunk in file.chunks(key):
            yield pictures.from_array(chunk, scale, path)

    return Contents(file.shape(key)[0], chunks())


def read_array_factors(file: arrays.ArrayFile, key: str) -> tuple[np.ndarray, Any]:
    """The factors, and their names if the file has them."""
    names = file.find("factor_names")
    return file.read(key), None if names is None else file.read(names)


def _array_factors(path: Path) -> Factors | None:
    file = _array_file(path)
    key = file.find(*FACTOR_KEYS)
    if key is None:
        return None
    values, names = read_array_factors(file, key)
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
    column, images = _match_rows(table, files, found[0])
    factors = encode_factors(table.drop(columns=column), found[0])
    factors.values = factors.values[np.argsort(images)]
    return factors if factors.names else None


def _key(name: object) -> str:
    name = f"{name:.0f}" if isinstance(name, float) and name.is_integer() else str(name)
    name = unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").casefold()
    return name.lstrip("0") or "0" if name.isdigit() else name


def _match_rows(table: Any, files: list[str], path: Path) -> tuple[Any, list[int]]:
    """The column that names the images, and each row's image.

    A row may give the path or the bare name, with or without the extension.
    """
    index: dict[str, int] = {}
    for number, file in enumerate(files):
        name = file.rpartition("/")[2]
        for key in {_key(n) for n in (file, name, *(os.path.splitext(f)[0] for f in (file, name)))}:
            index[key] = -1 if key in index else number
    index |= {"/" + file: number for number, file in enumerate(files)}

    def find(cell: object) -> int | None:
        parts = _key(cell).split("/")
        keys = [f"/{cell}", *("/".join(parts[start:]) for start in range(len(parts)))]
        return next((index[key] for key in keys if key in index), None)

    def matches(column: Any) -> int:
        return len({cell for cell in table[column].iloc[:200] if find(cell) is not None})

    column = max(table.columns, key=matches)
    if not matches(column):
        raise DataError(
            f"No column of {path} names the images (such as {files[0]}). Add one, or move the "
            "table away if it holds no factors."
        )
    images: dict[int, None] = {}
    for line, cell in table[column].items():
        image = find(cell)
        if image is None:
            raise DataError(
                f"{path}, line {line}: there is no image '{cell}'. Add it or remove the row."
            )
        if image < 0:
            raise DataError(
                f"{path}, line {line}: several images match '{cell}'. Give the whole path."
            )
        if image in images:
            raise DataError(f"{path}, line {line}: '{cell}' has a row already. Remove one.")
        images[image] = None
    if len(images) < len(files):
        file = next(file for number, file in enumerate(files) if number not in images)
        raise DataError(
            f"{path} has no row for {file} ({len(files) - len(images)} images in all). "
            "Add the rows or remove the images."
        )
    return column, list(images)
