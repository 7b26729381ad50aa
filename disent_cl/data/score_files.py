"""Codes and factors in files: what `disent_cl score` reads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from disent_cl.data import arrays, cells, code_files, columns, frames, naming, pairing, tables
from disent_cl.data.choices import Choices, Unclear
from disent_cl.data.columns import Table
from disent_cl.data.factors import Factors
from disent_cl.errors import ConfigError, DataError, suggest

# Not 'z' or 'latents', which are the codes to some and the true factors to others.
CODE_KEYS = ("codes", "representations", "embeddings", "features")
FACTOR_KEYS = (
    "factors",
    "labels",
    "latents_classes",
    "latents/classes",
    "y",
    "latents_values",
    "latents/values",
    "label",
    "targets",
    "attributes",
)
NOT_DATA = ("factor_names", "format_version")
PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")


def read_pair(codes_path: Path, factors_path: Path, choices: Choices) -> tuple[np.ndarray, Factors]:
    codes = _read(codes_path, "codes", choices, None)
    labels = _read(factors_path, "factors", choices, len(codes))
    if abs(len(codes) - len(labels)) == 1:  # Its first row may or may not be a header.
        codes = _read(codes_path, "codes", choices, len(labels))
    return pairing.pair_tables(codes, labels, choices)


def _read(path: Path, role: str, choices: Choices, expected_rows: int | None) -> Table:
    kind = tables.kind_of(path)
    if not path.is_file():
        raise DataError(f"{path} is not a file. Check the path of --{role}.")
    if kind in tables.SUFFIXES:
        return tables.read_table(path, expected_rows)
    if kind not in arrays.SUFFIXES:
        reason = ", as unpickling is unsafe" if kind in PICKLES else ""
        raise DataError(
            f"{path} is of a kind that is not read{reason}. Save it as one of: "
            f"{', '.join([*arrays.SUFFIXES, *tables.SUFFIXES])} (text also as .gz)."
        )
    file = arrays.ArrayFile(path)
    keys = choices.codes_key if role == "codes" else choices.factors_key
    for key in keys:
        if key not in file.names:
            raise ConfigError(f"--{role}_key: {path} has no '{key}'. {suggest(key, file.names)}")
    keys = keys or [_choose(file, role)]
    table = array_table(file, keys, role)
    if not choices.in_order:
        _add_names(table, file, keys)
    known = CODE_KEYS if role == "factors" else ()
    others = [n for n in file.names if n not in (*keys, *table.cells, *NOT_DATA, *known)]
    if others:
        table.left_out.append(f"{cells.listing(map(repr, others))} in {path} (not {role})")
    return table


def _choose(file: arrays.ArrayFile, role: str) -> str:
    """The array that is called so, or else the only one that it can be."""
    if file.path.suffix.lower() == ".npy":
        return file.names[0]
    if role == "factors" and (key := file.find(*FACTOR_KEYS)):
        return key
    called = [name for name in file.names if name.lower() in CODE_KEYS]
    if role == "codes" and (file.find("codes") or len(called) == 1):
        return file.find("codes") or called[0]
    ruled_out = (*NOT_DATA, *(FACTOR_KEYS if role == "codes" else CODE_KEYS))
    possible = [
        n for n in file.names if n.lower() not in ruled_out and not columns.is_name_title(n)
    ]
    if len(possible) != 1:
        held = cells.listing(map(repr, file.names), 12) or "no arrays"
        raise Unclear(
            f"{file.path} holds {held}; it is unclear which are the {role}.", f"{role}_key"
        )
    return possible[0]


def array_table(file: arrays.ArrayFile, keys: Sequence[str], role: str) -> Table:
    origin = str(file.path)
    if len(keys) > 1:
        return frames.as_table({key: file.read(key) for key in keys}, origin)
    values = file.read(keys[0])
    if role == "factors" and values.ndim > 2:
        raise DataError(
            f"'{keys[0]}' in {origin} has shape {values.shape}. Give [samples, factors]."
        )
    table = frames.as_table(values, origin)
    if role == "factors" and "factor_names" in file.names:
        pairing.name_columns(table, file.read("factor_names"))
    return table


def _add_names(table: Table, file: arrays.ArrayFile, keys: Sequence[str]) -> None:
    """Adds the arrays that name the rows, as columns."""
    found = {"files": np.array(files)} if (files := code_files.files_of_npy(file.path)) else {}
    for name in file.names:
        if name in keys or name in NOT_DATA or name.lower() in FACTOR_KEYS:
            continue
        shape, dtype = file.header(name)
        is_titled = columns.is_name_title(name.rpartition("/")[2])
        if (
            is_titled
            and dtype.kind in "SU"
            and shape[0] != len(table)
            and naming.are_files(file.read(name))
        ):
            raise Unclear(
                f"{file.path} has {len(table)} rows, but {shape[0]} '{name}'.", "in_order"
            )
        if shape in ((len(table),), (len(table), 1)) and (is_titled or dtype.kind in "SU"):
            found[name] = file.read(name).ravel()
    for name, values in found.items():
        column = pd.Series(values.astype(object) if values.dtype.kind in "SU" else values)
        if columns.is_name_title(name.rpartition("/")[2]) or column.is_unique:
            table.cells.insert(0, name, column)
            table.indexed_by = [*table.indexed_by, name]
