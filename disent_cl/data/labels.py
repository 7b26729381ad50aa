"""Finds the factors of a user's images: in tables, in the names of folders, or in an array."""

import collections
import dataclasses
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from disent_cl.data import arrays, cells, columns, matching, naming, pairing, score_files, tables
from disent_cl.data.choices import Choices, remedies
from disent_cl.data.columns import Table
from disent_cl.data.factors import Factors
from disent_cl.data.folders import Listing
from disent_cl.errors import DataError

CELEBA_LIST = "list_attr_celeba"
TABLE_NAMES = ("factors", "labels", "metadata", "attributes", CELEBA_LIST)
TABLE_KINDS = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet", ".feather")
IN_A_FOLDER = {
    "match_by": "Give each image one row, with its whole path in a column called 'file'.",
    "shared_rows": "Give each image one row, and remove the other rows.",
    "in_order": "Name the images in a column called 'file', or move the table away if it holds no "
    "factors.",
}


def of_folder(folder: Path, listing: Listing) -> Factors:
    """A row for each image, in their order; there may be no columns."""
    chosen, classes = _choose_tables(folder, listing.others), _class_folders(listing.images)
    left_out, how = [], ""
    if chosen:
        with remedies(IN_A_FOLDER):
            table, how = _read_tables(folder, chosen, listing.images)
        left_out += ["the names of the folders (a table has the factors)"] * (not classes.empty)
    else:
        table = Table(f"the folders of {folder}", classes)
        how = "" if classes.empty else "each image's folder is its class"
    if classes.empty and not chosen and len({name.count("/") for name in listing.images}) > 1:
        left_out.append("the names of the folders (some images lie outside them)")
    if unread := [name for name in listing.others if name not in chosen]:
        left_out.append(f"{_by_kind(unread)} (not read; factors go in factors.csv)")
    if listing.outputs:
        left_out.append(f"{cells.listing(listing.outputs, 4)} (disent_cl's own output)")
    return _encoded(table, how, left_out)


def of_array_file(file: arrays.ArrayFile, images: str) -> Factors:
    key, count = file.find(*score_files.FACTOR_KEYS), file.shape(images)[0]
    table = Table(str(file.path), pd.DataFrame(index=range(count)))
    if key:
        shape = file.shape(key)
        if shape[0] != count:
            remedy = "Transpose them." if shape[-1] == count else "Give one row per image."
            raise DataError(
                f"{file.path} has {count} images, but '{key}' of shape {shape}. {remedy}"
            )
        table = score_files.array_table(file, [key], "factors")
        keys = [found.title for found in columns.find_keys(table) if found.is_certain]
        table.leave_out(keys, "names or ids")
    unread = [name for name in file.names if name not in (images, key, "factor_names")]
    listed = f"{cells.listing(map(repr, unread))} (not read; factors go in 'factors')"
    return _encoded(table, "", [listed] if unread else [])


def _encoded(table: Table, how: str, left_out: list[str]) -> Factors:
    factors = pairing.read_factors(table, Choices())
    read = pairing.summary(f"{len(table)} images", how, factors, table.left_out + left_out)
    return dataclasses.replace(factors, notes=[read, *factors.notes])


def _by_kind(names: list[str]) -> str:
    kinds = collections.defaultdict(list)
    for name in names:
        kinds[Path(name).suffix.lower()].append(name)
    return ", ".join(
        ", ".join(some) if len(some) <= 3 else f"{len(some)} {kind} files such as {some[0]}"
        for kind, some in kinds.items()
    )


def _choose_tables(folder: Path, names: list[str]) -> list[str]:
    """The table at the top, or else those of the subfolders that have one of TABLE_NAMES."""
    by_home = collections.defaultdict(list)
    for path in map(Path, names):
        stem, kind = path.name.lower().partition(".")[0], tables.kind_of(path)
        if kind in TABLE_KINDS or (stem, kind) == (CELEBA_LIST, ".txt"):
            rank = 0 if stem == "factors" else 1 if stem in TABLE_NAMES else 2
            if rank < 2 or path.parent == Path():
                by_home[path.parent].append((rank, path.as_posix()))
    chosen = []
    for home in [Path()] if Path() in by_home else by_home:
        best = [name for rank, name in by_home[home] if rank == min(by_home[home])[0]]
        if len(best) > 1:
            raise DataError(
                f"{folder} has several tables ({', '.join(best)}). "
                "Keep one, or call only the one with the factors factors.csv."
            )
        chosen += best
    return chosen


def _read_tables(folder: Path, names: list[str], images: list[str]) -> tuple[Table, str]:
    """Each table is for the images beside and below it, or for all if there are none."""
    parts, owners, left_out = [], list[int](), []
    for name in names:
        home = name[: name.rfind("/") + 1]
        home = home if any(image.startswith(home) for image in images) else ""
        own = [number for number, image in enumerate(images) if image.startswith(home)]
        below = [images[number].removeprefix(home) for number in own]
        table, title = _read_table(folder / name, folder / home, below)
        if len(names) > 1:
            rows = table.cells.index
            table.cells.index = pd.Index([f"{row} of {name}" for row in rows], name=rows.name)
        parts.append(table.cells)
        owners += own
        left_out += table.left_out
    counts = np.bincount(owners, minlength=len(images))
    if (counts != 1).any():
        image = int(np.argmax(counts != 1))
        raise DataError(
            f"{folder / images[image]} has {counts[image] or 'no'} rows in {cells.listing(names)}. "
            "Give each image one row, or name a folder in which each has one."
        )
    whole = pd.concat(parts, join="inner").iloc[np.argsort(owners)]
    if partial := {str(title) for part in parts for title in part if title not in whole}:
        left_out.append(f"{cells.listing(map(repr, sorted(partial)))} (not in every table)")
    origin = table.origin if len(names) == 1 else str(folder)
    return Table(origin, whole, left_out=left_out), f"{title} in {cells.listing(names)}"


def _read_table(path: Path, folder: Path, images: list[str]) -> tuple[Table, str]:
    """The rows of these images, in their order, and the column that named them."""
    table = tables.read_table(path, len(images))
    files = Table(str(folder), pd.DataFrame({"file": images}), indexed_by=["file"])
    # CelebA's list comes whole, however few of its images someone keeps.
    match = matching.match_rows(
        files, table, Choices(shared_rows=CELEBA_LIST in path.name.lower()), must_name=True
    )
    if len(match.samples) < len(images):
        image = images[np.setdiff1d(range(len(images)), match.samples)[0]]
        raise DataError(f"{path} has no row for {image}. {IN_A_FOLDER['shared_rows']}")
    table.cells = table.cells.iloc[match.labels]
    return table, columns.quoted(match.key)


def _class_folders(images: list[str]) -> pd.DataFrame:
    """A column for each level of folders that tells the images apart, except for splits."""
    homes = [image.rpartition("/")[0] for image in images]
    parts = {home: PurePosixPath(home).parts for home in set(homes)}
    siblings = collections.defaultdict(set)
    for path in parts.values():
        for depth, name in enumerate(path):
            siblings[path[:depth]].add(name)
    # Among other classes, 'train' is a vehicle.
    splits = {
        parent
        for parent, names in siblings.items()
        if sum(map(naming.is_split, names)) >= min(2, len(names))
    }
    levels = {
        home: [name for depth, name in enumerate(path) if path[:depth] not in splits]
        for home, path in parts.items()
    }
    found: list[np.ndarray] = []
    for depth in range(min(map(len, levels.values()))):
        names = sorted(
            {path[depth] for path in levels.values()}, key=lambda n: (naming.natural(n), n)
        )
        numbers = {name: number for number, name in enumerate(names)}
        column = np.array([numbers[levels[home][depth]] for home in homes])
        if 1 < len(names) < len(images) and not any(np.array_equal(column, c) for c in found):
            found.append(column)
    titles = ["class"] if len(found) == 1 else [f"folder {n + 1}" for n in range(len(found))]
    marked = (f"{title} (classes)" for title in titles)
    return pd.DataFrame(dict(zip(marked, found, strict=True)), index=range(len(images)))
