"""Turns factors of any type into the small integers that the metrics need."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from disent_cl.errors import DataError

NUM_BINS = 20
MOST_FRACTIONAL_VALUES = 50
MOST_INTEGER_VALUES = 256
MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "<na>"}


@dataclass
class Factors:
    values: np.ndarray  # [samples, factors], each column 0, 1, ... without gaps.
    names: list[str]
    continuous: dict[int, np.ndarray]  # By column: the numbers [samples] that were cut into bins.
    notes: list[str]  # How text and continuous columns were treated.


def encode_factors(table: Any, origin: object, names: Any = None) -> Factors:
    """Takes an array [samples] or [samples, factors], a dict of columns, or a data frame."""
    import pandas as pd

    if not isinstance(table, pd.DataFrame | dict) and np.ndim(table) not in (1, 2):
        raise DataError(f"{origin} has shape {np.shape(table)}. Give [samples, factors].")
    frame = pd.DataFrame(table)
    labels = frame.columns if names is None else names
    if len(labels) != frame.shape[1]:
        raise DataError(
            f"{origin} has {frame.shape[1]} factors but {len(labels)} names. Give one each."
        )
    labels = [f"factor {n}" if isinstance(n, int) else _text(n) for n in labels]
    columns: list[np.ndarray] = []
    notes, continuous = [], {}
    for label, (_, column) in zip(labels, frame.items(), strict=True):
        values, note = _encode_column(column, f"Factor '{label}' in {origin}")
        if note.startswith("is continuous"):
            continuous[len(columns)] = pd.to_numeric(column).to_numpy(np.float64)
        columns.append(values)
        notes += [f"'{label}' {note}"] if note else []
    values = np.column_stack(columns) if columns else np.zeros((len(frame), 0), np.int64)
    return Factors(values, labels, continuous, notes)


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _encode_column(column: Any, what: str) -> tuple[np.ndarray, str]:
    import pandas as pd

    def refuse(bad: Any, remedy: str) -> None:
        if bad.any():
            row = np.argmax(bad)
            raise DataError(f"{what} is '{column.iloc[row]}' in row {column.index[row]}. {remedy}")

    refuse(column.isna(), "Fill in the value or remove the row.")
    if not pd.api.types.is_numeric_dtype(column):
        words = column.map(_text).astype(str).str.normalize("NFKC").str.casefold()
        words = words.str.split().str.join(" ").str.removesuffix(".")
        refuse(words.isin(MISSING), "Fill in the value or remove the row.")
        numbers = pd.to_numeric(
            words.str.replace(r"^([-+]?\d+),(\d+)$", r"\1.\2", regex=True), errors="coerce"
        )
        if numbers.notna().mean() < 0.9:
            kinds, values = np.unique(words.to_numpy(str), return_inverse=True)
            if len(kinds) == len(words) > MOST_FRACTIONAL_VALUES:
                raise DataError(f"{what} has another text in every row. Remove that column.")
            return values, f"is text: {len(kinds)} classes in alphabetical order, ignoring case."
        refuse(numbers.isna(), "The other rows are numbers; make it one.")
        column = numbers
    numbers = column.to_numpy(np.float64)
    refuse(~np.isfinite(numbers), "Give a finite number or remove the row.")
    kinds, values = np.unique(numbers, return_inverse=True)
    whole = (kinds == np.round(kinds)).all()
    if len(kinds) <= (MOST_INTEGER_VALUES if whole else MOST_FRACTIONAL_VALUES):
        return values, ""
    edges = np.quantile(numbers, np.arange(1, NUM_BINS) / NUM_BINS)
    bins, values = np.unique(np.searchsorted(edges, numbers), return_inverse=True)
    return values, f"is continuous: cut into {len(bins)} bins of about equal count."
