"""Reads a table from a file of any kind that we know."""

import gzip
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import pandas as pd

from disent_cl.data import delimited, frames
from disent_cl.data.arrays import unreadable
from disent_cl.data.columns import Table
from disent_cl.errors import DataError, UserError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".jsonl", ".json")  # Each also with .gz.
SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet", ".feather")


def kind_of(path: Path) -> str:
    """The suffix, which for text may stand before .gz."""
    inner = Path(path.name.lower().removesuffix(".gz")).suffix
    return inner if inner in TEXT_SUFFIXES else path.suffix.lower()


def read_table(path: Path, expected_rows: int | None = None) -> Table:
    """`expected_rows` settles whether a first row of 0, 1, 2, ... is a header."""
    kind, origin, left_out = kind_of(path), str(path), list[str]()
    try:
        if kind in (".parquet", ".feather"):
            read = pd.read_parquet if kind == ".parquet" else pd.read_feather
            return frames.as_table(read(path), origin)
        if kind == ".xlsx":
            text, left_out = _read_workbook(path)
        else:
            text = _read_text(path)
    except UserError:
        raise
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise unreadable(path, error) from error
    if not text or text.isspace():
        raise DataError(f"{path} is empty. Give a table with one row per sample.")
    if kind in (".json", ".jsonl"):
        return _from_json(text, origin, by_line=kind == ".jsonl")
    data = text.encode()
    del text  # Codes can be hundreds of megabytes.
    table = frames.from_cells(delimited.parse(data, origin, expected_rows), origin)
    table.left_out += left_out
    return table


def _read_workbook(path: Path) -> tuple[str, list[str]]:
    """As CSV, the first sheet that is more than a cover; and the names of the others."""
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str)
    longest = max(map(len, sheets.values()))
    chosen = next(name for name, sheet in sheets.items() if 2 * len(sheet) >= longest)
    others = [f"the sheet '{name}' of {path}" for name in sheets if name != chosen]
    return sheets[chosen].to_csv(header=False, index=False), others


def _read_text(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        text = UnicodeDammit(file.read(), user_encodings=["utf-8"]).unicode_markup or ""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\N{MINUS SIGN}", "-")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise DataError(
            f"{path} has a NUL byte in line {line}, so it is no plain text. Save it as UTF-8, or "
            "give it its true suffix."
        )
    return text


def _from_json(text: str, origin: str, by_line: bool) -> Table:
    def parsed(part: str, first_line: int) -> Any:
        try:
            return json.loads(part)
        except json.JSONDecodeError as error:
            form = "one JSON record on each line" if by_line else "valid JSON"
            raise DataError(
                f"{origin}, line {first_line + error.lineno - 1}: {error.msg} at "
                f"{part[error.pos : error.pos + 20]!r}. Give {form}."
            ) from error

    if by_line:
        lines = enumerate(text.split("\n"), 1)
        rows = {number: parsed(line, number) for number, line in lines if line.strip()}
        kinds = set(map(type, rows.values()))
        if len(kinds) > 1 or (kinds == {list} and len(rows) == 1):
            raise DataError(f"{origin} is no table. Give one JSON record on each line.")
        index = pd.Index(list(rows), name="line")
        return frames.from_cells(pd.DataFrame(list(rows.values()), index), origin)
    whole = parsed(text, 1)
    if isinstance(whole, list) and all(isinstance(row, dict) for row in whole):
        whole = pd.DataFrame(whole)
    return frames.as_table(whole, origin)
