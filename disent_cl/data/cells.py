"""What a column's title and cells say: numbers or text, and which."""

import re
from typing import Any

import numpy as np
import pandas as pd

from disent_cl.errors import DataError

MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "<na>"}
DECIMAL_COMMA = r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?"
THOUSANDS_COMMA = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+"


def as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def title_words(title: object) -> list[str]:
    """'imageID_2' -> ['image', 'id', '2']."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(title))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def listing(items: Any, most: int = 6) -> str:
    """'a, b, c', with the middle of a long list left out."""
    shown = [str(item) for item in items]
    return ", ".join(shown if len(shown) <= most else [*shown[: most - 2], "...", shown[-1]])


def place(column: Any, row: int) -> str:
    """Where a user finds the row at this position: 'line 7' of a file, or 'row 5' of an array."""
    return f"{column.index.name or 'row'} {column.index[row]}"


def refuse(column: pd.Series, bad: Any, what: str, remedy: str) -> None:
    """Names the first bad cell, if there is one."""
    if np.any(bad):
        row = int(np.argmax(bad))
        cell = column.iloc[row]
        found = "empty" if pd.isna(cell) and column.index.name else repr(as_text(cell))
        raise DataError(f"{what} is {found} in {place(column, row)}. {remedy}")


def words(column: pd.Series) -> pd.Series:
    """The cells as text, without the differences that typing makes."""
    text = column.astype(object).where(column.notna(), "").map(as_text).astype(object)
    text = text.str.normalize("NFKC").str.casefold().str.replace("\N{MINUS SIGN}", "-")
    return text.str.split().str.join(" ").str.removesuffix(".")


def is_numbers(column: pd.Series) -> bool:
    """Also where a few cells are spoilt, so that those are refused and do not make it text."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    text = words(column)
    text = text[~text.isin(MISSING)]
    # Also numbers as accountants write them: 1,234.5, (12) and 12-.
    plain = text.str.replace(r"(?<=\d)[, ](?=\d)|^\(|[-)]$", "", regex=True)
    numbers = pd.to_numeric(plain, errors="coerce")
    good, spoilt = numbers.notna().sum(), numbers.isna().sum()
    has_fractions = (numbers.dropna() % 1 != 0).any()
    return bool(good >= 9 * spoilt or (good > spoilt and (spoilt == 1 or has_fractions)))


def as_numbers(column: pd.Series, what: str, remedy: str) -> np.ndarray:
    """Finite float64 [rows]. A comma is a decimal mark only where it can be nothing else."""
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    else:
        text = words(column)
        commas = text.str.fullmatch(DECIMAL_COMMA) & ~text.str.fullmatch(THOUSANDS_COMMA)
        if commas.any():
            refuse(column, text.str.contains(r"\d\.\d"), what, "Use one decimal mark throughout.")
            text = text.str.replace(",", ".")
        grouped = text.str.fullmatch(r"[-+]?\d+(?:[, ]\d{3})+(?:\.\d+)?")
        refuse(column, grouped, what, "Write it with a decimal point and no thousands separator.")
        numbers = pd.to_numeric(text, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    refuse(column, ~np.isfinite(numbers), what, remedy)
    return numbers
