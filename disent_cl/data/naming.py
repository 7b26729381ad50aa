"""Matches a table's rows to images by path or bare name, with or without the extension."""

import os
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from disent_cl.errors import DataError

AMBIGUOUS = -1


def _key(name: object) -> str:
    """Ignores case, the kind of slash, and the leading zeros that spreadsheets drop."""
    name = f"{name:.0f}" if isinstance(name, float) and name.is_integer() else str(name)
    name = unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").casefold()
    return (name.lstrip("0") or "0") if name.isdigit() else name


def _finder(files: Sequence[str]) -> Callable[[object], int | None]:
    exact = {file: number for number, file in enumerate(files)}
    loose: dict[str, int] = {}
    for number, file in enumerate(files):
        forms = (file, file.rpartition("/")[2])
        for key in map(_key, {*forms, *(os.path.splitext(form)[0] for form in forms)}):
            loose[key] = number if loose.get(key, number) == number else AMBIGUOUS

    def find(cell: object) -> int | None:
        if cell in exact:
            return exact[str(cell)]
        parts = _key(cell).split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((loose[ending] for ending in endings if ending in loose), None)

    return find


def column_of_names(table: Any, files: Sequence[str], path: Path) -> Any:
    find = _finder(files)

    def matches(column: Any) -> tuple[int, bool]:
        cells = table[column].iloc[:1000]
        return sum(find(cell) is not None for cell in set(cells)), cells.dtype == "string"

    column = max(table.columns, key=matches)
    if not matches(column)[0]:
        raise DataError(
            f"No column of {path} names the images (such as {files[0]}). Add one, or move the "
            "table away if it holds no factors."
        )
    return column


def match_names(names: Any, files: Sequence[str], path: Path) -> list[int]:
    """Each row's image. Every image must have exactly one row."""
    find, images = _finder(files), dict[int, None]()
    for line, cell in names.items():
        image, place = find(cell), f"{path}, line {line}"
        if image is None:
            raise DataError(f"{place}: there is no image '{cell}'. Add it or remove the row.")
        if image == AMBIGUOUS:
            raise DataError(f"{place}: several images match '{cell}'. Give the whole path.")
        if image in images:
            raise DataError(f"{place}: '{cell}' has a row already. Remove one.")
        images[image] = None
    if len(images) < len(files):
        file = next(file for number, file in enumerate(files) if number not in images)
        raise DataError(
            f"{path} has no row for {file} ({len(files) - len(images)} images in all). "
            "Add the rows or remove the images."
        )
    return list(images)
