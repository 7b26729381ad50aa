"""Codes and factors in files: what `disent_cl score` reads and `disent_cl encode` writes."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from disent_cl.data import arrays, naming, tables
from disent_cl.errors import DataError

FORMAT_VERSION = 1
CODE_KEYS = ("codes", "representations", "embeddings", "features", "latents", "z")
FACTOR_KEYS = ("factors", "labels", "latents_classes", "latents/classes", "y")
NAME_COLUMNS = (
    "file",
    "filename",
    "file_name",
    "path",
    "image",
    "id",
    "image_id",
    "index",
    "sample",
    "",
)


def as_text_cell(text: object) -> object:
    """Keeps a spreadsheet from running text as a formula."""
    risky = isinstance(text, str) and text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if risky else text


def read_pair(codes_path: Path, factors_path: Path) -> tuple[np.ndarray, Any, Any]:
    """Codes, factors and the factors' names. Where both files name their rows, names match them."""
    codes, code_rows, _ = _read(codes_path, CODE_KEYS, None)
    factors, factor_rows, names = _read(factors_path, FACTOR_KEYS, len(codes))
    if not isinstance(codes, np.ndarray):
        codes = _numbers(codes, codes_path)
    if code_rows is not None and factor_rows is not None:
        order = np.argsort(
            naming.match_names(factor_rows, [str(row) for row in code_rows], factors_path)
        )
        factors = factors.iloc[order] if hasattr(factors, "iloc") else factors[order]
    return codes, factors, names


def _read(path: Path, keys: Sequence[str], expected_rows: int | None) -> tuple[Any, Any, Any]:
    """The values, and the names of their rows and of their columns where the file has them."""
    import pandas as pd

    if path.suffix.lower() in arrays.SUFFIXES:
        file = arrays.ArrayFile(path)
        key = file.find(*keys) or (file.names[0] if len(file.names) == 1 else None)
        if key is None:
            raise DataError(f"{path} holds {file.names}. Call the array to read '{keys[0]}'.")
        rows, names = (file.read(n) if n in file.names else None for n in ("files", "factor_names"))
        return file.read(key), None if rows is None else pd.Series(rows), names
    table = tables.read_table(path, expected_rows)
    for column in table.columns:
        is_text = not pd.api.types.is_numeric_dtype(table[column])
        titled = str(column).strip().lower() in NAME_COLUMNS
        wordy = (
            is_text and not table[column].iloc[:20].astype(str).str.fullmatch(tables.NUMBER).any()
        )
        if (titled or wordy) and table[column].is_unique and table.shape[1] > 1:
            rows = table.pop(column)
            return (
                table,
                rows.str.replace(r"^'(?=\s*[=+@-])", "", regex=True) if is_text else rows,
                None,
            )
    return table, None, None


def _numbers(table: Any, path: Path) -> np.ndarray:
    import pandas as pd

    for column in table.columns[table.isna().any() | (table.dtypes == "string")]:
        numbers = pd.to_numeric(
            table[column].str.replace(",", ".")
            if table[column].dtype == "string"
            else table[column],
            errors="coerce",
        )
        if numbers.isna().any():
            line = numbers.isna().idxmax()
            cell = table.loc[line, column]
            found = "empty" if pd.isna(cell) else f"'{cell}'"
            raise DataError(
                f"{path}, line {line}: column '{column}' is {found}. Codes must be finite numbers."
            )
        table[column] = numbers
    return table.to_numpy(np.float64)


def write_codes(path: Path, files: Sequence[str] | None, chunks: Iterable[np.ndarray]) -> None:
    """Writes .npz (codes, files), .npy or .csv, and replaces an old file only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.partial")
    try:
        if path.suffix.lower() == ".csv":
            with scratch.open("w", newline="", encoding="utf-8", errors="backslashreplace") as text:
                writer, rows = csv.writer(text), (row for chunk in chunks for row in chunk)
                for index, row in enumerate(rows):
                    if index == 0:
                        writer.writerow(
                            ["file" if files else "index", *(f"code_{i}" for i in range(len(row)))]
                        )
                    writer.writerow([as_text_cell(files[index]) if files else index, *row])
        else:
            codes = np.concatenate(list(chunks))
            with scratch.open("wb") as binary:
                if path.suffix.lower() == ".npy":
                    np.save(binary, codes)
                else:
                    named: dict[str, Any] = {"files": np.array(files)} if files else {}
                    np.savez(binary, codes=codes, format_version=FORMAT_VERSION, **named)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
