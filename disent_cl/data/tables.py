"""Reads tables as people and spreadsheets save them."""

import collections
import csv
import io
import itertools
import re
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from disent_cl.data.arrays import unreadable
from disent_cl.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".tsv", ".xlsx")
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
SAMPLE_LINES = 60


def read_table(path: Path, expected_rows: int | None = None) -> "pd.DataFrame":
    """Columns of numbers or text, named by the header if there is one, else by 0, 1, ...

    The index is the line number. `expected_rows` settles whether a first row of 0, 1, 2, ...
    is a header.
    """
    import pandas as pd

    text = _read_text(path)
    separator, sample = _sniff(text)
    filled = [(line, row) for line, row in enumerate(sample) if any(row)]
    if not filled:
        raise DataError(f"{path} is empty. Give a table with one row per sample.")
    body = [row for _, row in filled[len(filled) // 2 :]]
    used = sorted({i for row in body for i, cell in enumerate(row) if cell})
    # A title or a remark above the table fills at most the first of its columns.
    line, first = next(
        ((n, row) for n, row in filled if any(row[i] for i in used[1:] if i < len(row))), filled[0]
    )
    first += [""] * (used[-1] + 1 - len(first))
    below = [row for n, row in filled if n > line]
    decimal_comma = separator != "," and any(
        "," in cell and NUMBER.fullmatch(cell) for row in below for cell in row
    )

    def parse(skip: int) -> pd.DataFrame:
        try:
            frame = pd.read_csv(
                io.StringIO(text),
                sep=r"\s+" if separator == " " else separator,
                header=None,
                names=range(max(len(row) for row in [first, *body])),
                skiprows=skip,
                skip_blank_lines=False,
                skipinitialspace=True,
                decimal="," if decimal_comma else ".",
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            raise DataError(f"{path}: {error}. Give every row the same number of cells.") from error
        if not isinstance(frame.index, pd.RangeIndex):
            raise DataError(f"{path}: line {skip + 1} has too many cells. Remove the extra ones.")
        frame.index += skip + 1
        for column in frame.select_dtypes(exclude=["number", "bool"]):
            frame[column] = frame[column].astype("string").str.strip().replace("", pd.NA)
        return frame.dropna(how="all")

    has_header = _is_header(first, below)
    frame = parse(line + has_header)
    counted = [cell for cell in first if cell] == [str(i) for i in range(sum(map(bool, first)))]
    if counted and not has_header and len(frame) > 1:
        fractions = any(not cell.lstrip("-").isdigit() for row in below for cell in row if cell)
        if fractions if expected_rows is None else len(frame) == expected_rows + 1:
            has_header, frame = True, parse(line + 1)
    if frame.empty:
        raise DataError(f"{path} has a header but no rows. Add one row per sample.")
    # An empty column is margin if it is unnamed and beside the table; else its values are missing.
    inside = [
        c
        for c in frame.columns
        if frame[c].notna().any() or (has_header and c < len(first) and first[c])
    ]
    frame = frame[inside if has_header else list(range(inside[0], inside[-1] + 1))]
    if not has_header:
        return frame
    frame.columns = pd.Index([first[i] if i < len(first) else "" for i in frame.columns])
    if frame.columns[0] == "" and pd.api.types.is_numeric_dtype(frame.iloc[:, 0]):
        frame = frame.iloc[:, 1:]  # Row numbers, as pandas and R write them.
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise DataError(f"{path} has two columns called '{name}'. Rename one.")
    return frame


def _read_text(path: Path) -> str:
    import charset_normalizer
    import pandas as pd

    try:
        if path.suffix.lower() == ".xlsx":
            return pd.read_excel(path, header=None, dtype=str).to_csv(header=False, index=False)
        text = str(charset_normalizer.from_path(path).best() or "")
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise unreadable(path, error) from error
    return io.StringIO(text.replace("\N{MINUS SIGN}", "-"), newline=None).getvalue()


def _sniff(text: str) -> tuple[str, list[list[str]]]:
    """The separator, and the first rows. Commas come late, as they may be decimal marks."""
    lines = text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES]
    for separator in "\t;|, ":
        rows = csv.reader(
            map(str.strip, lines) if separator == " " else lines,
            delimiter=separator,
            skipinitialspace=True,
        )
        sample = [[cell.strip() for cell in row] for row in rows]
        widths = collections.Counter(len(row) for row in reversed(sample) if any(row))
        split = widths and widths.most_common(1)[0][0] > 1
        numeric = all(NUMBER.fullmatch(cell) for cell in next(filter(any, sample[::-1]), []))
        if split and (separator != " " or numeric):
            return separator, sample
    return ",", [[cell.strip() for cell in row] for row in csv.reader(lines)]


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    """Whether the first row names the columns: words above numbers, or words that never recur."""
    columns = [[cell for cell in c if cell] for c in itertools.zip_longest(*below, fillvalue="")]
    pairs = [(top, cells) for top, cells in zip(first, columns, strict=False) if cells]
    numeric = [top for top, cells in pairs if all(map(NUMBER.fullmatch, cells))]
    if numeric:
        return any(top and not NUMBER.fullmatch(top) for top in numeric) or first[0] == ""
    suffixes = (Path(top).suffix == Path(cells[0]).suffix != "" for top, cells in pairs)
    return not any(top in cells for top, cells in pairs) and not any(suffixes)
