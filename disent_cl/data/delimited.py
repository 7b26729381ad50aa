"""Finds the table in delimited text, as people, programs and spreadsheets save it."""

import collections
import csv
import io
import itertools
import re
import warnings

import pandas as pd

from disent_cl.data import cells, naming
from disent_cl.data.columns import INDEX
from disent_cl.errors import DataError

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
THOUSANDS_POINT = r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?"
SAMPLE_LINES = 60
LARGE = 2**25  # Bytes, beyond which pandas parses in pieces.
Row = list[str]


def parse(data: bytes, origin: str, expected_rows: int | None) -> pd.DataFrame:
    """Columns of numbers or text, named by the header if there is one, else by 0, 1, ...

    Takes UTF-8. The index is the line number.
    """
    lines = [line.decode() for line in itertools.islice(io.BytesIO(data), SAMPLE_LINES)]
    try:
        separator, sample = _sniff(lines)
    except csv.Error as error:
        raise DataError(f"{origin} is no table ({error}). Check its quotation marks.") from error
    filled = [(line, row) for line, row in sample if any(row)]
    if not filled:
        raise DataError(f"{origin} is empty. Give a table with one row per sample.")
    body = [row for _, row in filled[len(filled) // 2 :]]
    line, first = _first_row(filled, body, separator)
    below = [row for number, row in filled if number > line]
    decimal_comma = separator != "," and any(
        re.fullmatch(cells.DECIMAL_COMMA, cell) and not re.fullmatch(cells.THOUSANDS_COMMA, cell)
        for row in below
        for cell in row
        if "," in cell
    )
    width = max(len(row) for row in [first, *body])

    def read(skip: int) -> pd.DataFrame:
        return _read(data, origin, separator, decimal_comma, width, skip)

    frame = read(line + 1)
    has_header = _is_header(first, below, frame, expected_rows)
    if not has_header:
        del frame
        frame = read(line)
    if frame.empty:
        raise DataError(f"{origin} has a header but no rows. Add one row per sample.")
    titles = dict(enumerate(first)) if has_header else {}
    # An empty column is margin if it is unnamed and beside the table; else its values are missing.
    inside = [c for c, has_cells in frame.notna().any().items() if has_cells or titles.get(c)]
    if not has_header:
        return frame[list(range(inside[0], inside[-1] + 1))]
    names = [titles.get(c) or (INDEX if c == inside[0] else f"column {c}") for c in inside]
    return frame[inside].set_axis(names, axis=1)


def _sniff(lines: list[str]) -> tuple[str, list[tuple[int, Row]]]:
    """The separator, and the first rows by line. Commas come late, as they may be decimal marks."""

    def rows(separator: str) -> list[tuple[int, Row]]:
        text = map(str.strip, lines) if separator == " " else lines
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
        return [(number, [cell.strip() for cell in row]) for number, row in enumerate(reader)]

    for separator in "\t;|, ":
        sample = rows(separator)
        filled = [row for _, row in reversed(sample) if any(row)]
        if not filled or collections.Counter(map(len, filled)).most_common(1)[0][0] < 2:
            continue
        name, *others = next(row for row in filled if len(row) > 1)
        if separator != " ":
            return separator, sample
        # Spaces also stand within a single column of text, such as 'size 2'.
        if naming.are_files([name]) or all(map(NUMBER.fullmatch, [name, *others])):
            return separator, sample
    return ",", rows(",")


def _first_row(filled: list[tuple[int, Row]], body: list[Row], separator: str) -> tuple[int, Row]:
    """The header or the first row of values, below any title or remarks, with a cell a column."""
    used = sorted({column for row in body for column, cell in enumerate(row) if cell})

    def comment(row: Row) -> Row:
        if separator == " " and row[0] == "#":
            return row[1:] or [""]
        return [row[0][2:], *row[1:]] if row[0].startswith("# ") else []

    for (line, row), (next_line, following) in itertools.pairwise(filled):
        if titles := comment(row):
            is_padded = not any(titles[1:]) and len(used) > 1  # As a spreadsheet saves a remark.
            if len(titles) == len(following) and not (is_padded or comment(following)):
                return line, titles  # NumPy writes its header as the last comment.
            continue
        count = sum(map(bool, row))
        if count >= len(used) or (count == len(used) - 1 and row[used[0] : used[0] + 1] == [""]):
            return line, row
        if next_line > line + 1 or sum(map(bool, following)) < len(used) - 1:
            continue
        if count == len(row) == len(following) - 1 == len(used) - 1 > 1:
            return line, ["", *row]  # R and CelebA give the column of names no title.
        has_values = any(map(NUMBER.fullmatch, row[1:])) or naming.are_files(row[:1])
        if len(row) == len(following) and (has_values or 2 * count > len(used)):
            return line, row  # It belongs to the table, but has gaps.
    return next(
        ((line, row) for line, row in filled if sum(map(bool, row)) >= len(used)), filled[0]
    )


def _read(
    data: bytes, origin: str, separator: str, decimal_comma: bool, width: int, skip: int
) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(data),
                sep=r"\s+" if separator == " " else separator,
                header=None,
                names=range(width),
                skiprows=skip,
                skip_blank_lines=False,
                skipinitialspace=True,
                decimal="," if decimal_comma else ".",
                keep_default_na=False,
                na_values=[""],
                low_memory=len(data) > LARGE,
            )
    except pd.errors.ParserError as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise DataError(f"{origin}: {cause}. Give every row the same number of cells.") from error
    if len(frame) and not isinstance(frame.index, pd.RangeIndex):
        raise DataError(f"{origin}: line {skip + 1} has too many cells. Remove the extra ones.")
    frame.index = pd.RangeIndex(skip + 1, skip + 1 + len(frame), name="line")
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        frame[column] = text = frame[column].astype("string").str.strip().replace("", pd.NA)
        if decimal_comma:
            grouped = text.str.fullmatch(THOUSANDS_POINT).fillna(False)
            cells.refuse(text, grouped, f"A number in {origin}", "Remove the thousands separators.")
    is_blank = frame.isna().all(axis=1)
    if not is_blank.any():
        return frame
    # A blank row has turned whole numbers into floats.
    frame = frame[~is_blank]
    floats = frame.select_dtypes("float")
    whole = floats.columns[((floats % 1 == 0) & (floats.abs() < 2**53)).all()]
    return frame.astype(dict.fromkeys(whole, "int64"))


def _is_header(first: Row, below: list[Row], rest: pd.DataFrame, expected_rows: int | None) -> bool:
    """Whether the first row names the columns: words above numbers, or words that never recur."""
    over_numbers, over_text = [], []
    samples = itertools.zip_longest(*below, fillvalue="")
    for column, (top, sample) in enumerate(zip(first, samples, strict=False)):
        values = [cell for cell in sample if cell]
        if 2 * sum(map(bool, map(NUMBER.fullmatch, values))) > len(values):
            over_numbers.append(top)
        elif values:
            is_file = naming.are_files([top]) and naming.are_files(values)
            over_text.append(is_file or (rest[column].astype("string") == top).any())
    if not below:
        return not any(map(NUMBER.fullmatch, first)) and not any(
            naming.are_files([c]) for c in first
        )
    words = [top for top in over_numbers if top and not NUMBER.fullmatch(top)]
    if any(over_text) and (len(words) < len(over_numbers) or not words):
        return False
    if not over_numbers or any(word.lower() not in cells.MISSING for word in words):
        return True
    numbers = [top for top in over_numbers if top]
    counters = ([str(start + n) for n in range(len(numbers))] for start in (0, 1))
    if not numbers or numbers not in counters:
        return False
    # pandas' default header, 0, 1, 2, ..., could be a row of values.
    has_fractions = any(
        not cell.isdigit() and "." in cell
        for row in below
        for cell in row
        if NUMBER.fullmatch(cell)
    )
    if first[0] == "" or (has_fractions and len(numbers) > 1):
        return True
    if expected_rows in (len(rest), len(rest) + 1):
        return expected_rows == len(rest)
    return numbers[0] == "0" and (has_fractions or len(numbers) > 1)
