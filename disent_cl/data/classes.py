"""Turns factors of any type into the small integers that the metrics need."""

import re

import numpy as np
import pandas as pd

from disent_cl.data import cells
from disent_cl.data.factors import Factors

NUM_BINS = 20
ALWAYS_CLASSES = 50  # So few different numbers are classes, whatever they are.
MOST_QUANTITY_VALUES = 256  # A quantity in whole numbers is cut into bins beyond this.
MARK = re.compile(r"\s*\((classes|continuous)\)$", re.IGNORECASE)  # At the end of a title.
CLASS_WORDS = {"id", "ids", "class", "classes", "label", "labels", "category", "identity"}
QUANTITY_WORDS = {"age", "angle", "area", "count", "height", "pixels", "size", "width", "year"}
MEND = "Fill in a value or remove the row."


def factor_name(title: object) -> str:
    return f"factor {title}" if isinstance(title, int) else str(title)


def encode_factors(table: pd.DataFrame, origin: str) -> Factors:
    """Every column is a factor, unless it never changes."""
    columns: list[np.ndarray] = []
    names, continuous, notes = [], {}, []
    for title, column in table.items():
        mark = MARK.search(str(title))
        name, kind = MARK.sub("", factor_name(title)), mark[1].lower() if mark else None
        what, note = f"Factor '{name}' in {origin}", ""
        if isinstance(column.dtype, pd.CategoricalDtype):
            column, kind = column.astype(object), kind or "classes"
        if _is_text(column, kind):
            values = _text_classes(column, what)
            note = f"is text: {values.max() + 1} classes in alphabetical order, ignoring case."
        else:
            remedy = f"Give a finite number, or call the column '{name} (classes)' if it is text."
            numbers = cells.as_numbers(column, what, MEND if column.isna().any() else remedy)
            distinct, values = np.unique(numbers, return_inverse=True)
            if len(distinct) > 1 and (kind or _kind(name, distinct, len(numbers))) == "continuous":
                values, continuous[len(columns)] = _bins(numbers), numbers
                note = f"is continuous: cut into {values.max() + 1} bins of about equal count."
            elif len(distinct) > ALWAYS_CLASSES and not kind:
                note = (
                    f"is taken as {len(distinct)} classes. If it is a quantity, call it "
                    f"'{name} (continuous)'."
                )
        if values.max() == 0:
            notes.append(f"'{name}' never changes and is left out.")
            continue
        columns.append(values)
        names.append(name)
        notes += [f"'{name}' {note}"] if note else []
    values = np.column_stack(columns) if columns else np.zeros((len(table), 0), np.int64)
    return Factors(values, names, continuous, notes)


def _is_text(column: pd.Series, kind: str | None) -> bool:
    if kind == "classes":
        return bool(pd.to_numeric(column, errors="coerce").isna().any())
    return kind is None and not cells.is_numbers(column)


def _text_classes(column: pd.Series, what: str) -> np.ndarray:
    words = cells.words(column)
    cells.refuse(column, words.isin(cells.MISSING), what, MEND)
    return pd.factorize(words, sort=True)[0].astype(np.int64)


def _kind(name: str, distinct: np.ndarray, rows: int) -> str:
    """Many whole numbers are classes if they recur, as ids do, unless the title says otherwise."""
    words = set(cells.title_words(name))
    if len(distinct) <= ALWAYS_CLASSES:
        return "classes"
    if (distinct % 1).any():
        return "continuous"
    if words & CLASS_WORDS:
        return "classes"
    is_quantity = words & QUANTITY_WORDS and len(distinct) > MOST_QUANTITY_VALUES
    return "continuous" if is_quantity or rows < 1.5 * len(distinct) else "classes"


def _bins(numbers: np.ndarray) -> np.ndarray:
    """Quantiles. A value that fills more than a bin, such as a cap, has a bin to itself."""
    edges = np.quantile(numbers, np.arange(1, NUM_BINS) / NUM_BINS)
    distinct, counts = np.unique(numbers, return_counts=True)
    common = distinct[counts > len(numbers) / NUM_BINS]
    steps = edges.searchsorted(numbers)
    steps += common.searchsorted(numbers) + common.searchsorted(numbers, "right")
    return np.unique(steps, return_inverse=True)[1]
