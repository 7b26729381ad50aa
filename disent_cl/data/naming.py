"""Finds a name among others: by path or by the end of one, with or without the extension."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from disent_cl.data import cells

ABSENT, AMBIGUOUS = -1, -2
EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,3}$", re.IGNORECASE)
SPLIT = re.compile(
    r"([a-z]+[-_ ])?(train(ing)?|val(id(ation)?)?|test(ing)?|dev|eval|unlabell?ed)"
    r"([-_ ]?(set|data|images|split|\d+))?",
    re.IGNORECASE,
)


def is_split(name: object) -> bool:
    return bool(SPLIT.fullmatch(str(name)))


def as_names(column: pd.Series) -> pd.Series:
    """Text, without the '.0' of whole floats or the apostrophe that guards against formulas."""

    def name(cell: object) -> str:
        if isinstance(cell, float) and cell.is_integer():
            return f"{cell:.0f}"
        return re.sub(r"^'(?=\s*[=+@-])", "", cells.as_text(cell).strip())

    if pd.api.types.is_integer_dtype(column) and not column.hasnans:
        return column.astype(str)
    return column.astype(object).where(column.notna(), "").map(name)


def are_files(names: Any) -> bool:
    first = [cells.as_text(name).strip() for name in list(names[:50])]
    return 2 * sum(bool(EXTENSION.search(name)) for name in first) > len(first)


def natural(name: str) -> list[int | str]:
    """A sort key by which 2.png comes before 10.png."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if number % 2 else part for number, part in enumerate(parts)]


def find(wanted: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """For each wanted name, its position in `names`, or ABSENT, or AMBIGUOUS."""
    found = _find(wanted, names)
    if (found == ABSENT).all():
        # The images may have moved. But train/1.png is not test/1.png.
        (old, wanted), (new, names) = _without_root(wanted), _without_root(names)
        splits = [set(filter(is_split, root.split("/"))) for root in (old, new)]
        if old and new and (splits[0] == splits[1] or not all(splits)):
            return _find(wanted, names)
    return found


def _without_root(names: Sequence[str]) -> tuple[str, list[str]]:
    paths = [name.replace("\\", "/") for name in names]
    folders = zip(min(paths).split("/")[:-1], max(paths).split("/")[:-1], strict=False)
    root = "/".join(one for one, _ in itertools.takewhile(lambda two: two[0] == two[1], folders))
    return root, [path.removeprefix(f"{root}/") for path in paths]


def _endings(name: str) -> list[str]:
    """'a/b/c' -> 'a/b/c', 'b/c', 'c', ignoring case and the zeros that spreadsheets drop."""
    name = unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").casefold()
    parts = name.split("/")
    if parts[-1].isdigit():
        parts[-1] = parts[-1].lstrip("0") or "0"
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _add(positions: dict[str, int], name: str, position: int) -> None:
    positions[name] = position if positions.get(name, position) == position else AMBIGUOUS


def _find(wanted: Sequence[str], names: Sequence[str]) -> np.ndarray:
    exact: dict[str, int] = {}
    for position, name in enumerate(names):
        _add(exact, name, position)

    @functools.cache
    def loose() -> tuple[dict[str, int], dict[str, int], dict[str, int]]:
        """By whole name, by a shorter ending, and by the name alone where it has no extension."""
        whole: dict[str, int] = {}
        shorter: dict[str, int] = {}
        bare: dict[str, int] = {}
        for position, name in enumerate(names):
            for form in {name, EXTENSION.sub("", name)}:
                first, *others = _endings(form)
                _add(whole, first, position)
                for ending in others:
                    _add(shorter, ending, position)
            if not EXTENSION.search(name):
                _add(bare, first, position)
        return whole, shorter, bare

    def one(name: str) -> int:
        if name in exact:
            return exact[name]
        whole, shorter, bare = loose()
        first, *others = _endings(name)
        tries = [(whole, first), (shorter, first), *((whole, ending) for ending in others)]
        if bare:
            tries += [(bare, ending) for ending in _endings(EXTENSION.sub("", name))]
        return next((positions[key] for positions, key in tries if key in positions), ABSENT)

    return np.array([one(name) for name in wanted], np.int64)
