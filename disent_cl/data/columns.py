"""Decides which columns of a table name its rows, which are codes, and which are factors."""

import collections
import fnmatch
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_float_dtype, is_integer_dtype, is_numeric_dtype

from disent_cl.data import cells, classes, naming
from disent_cl.data.choices import Choices, Unclear
from disent_cl.errors import ConfigError, suggest

INDEX = "(index)"  # The title of a pandas index, or of a first column, that has none.
FEW_ROWS = 30  # Up to here, a factor may well have another value in every row.
NAME_TITLE = re.compile(
    r"((image|img|sample|file) ?)?(file|path|name)s?|f ?names?|images?|imgs?|samples?|keys?|"
    r"(.* )?(ids?|idx|index|indices|uid|uuid|nr|no)|level \d+|row( number)?|"
)
LABEL_TITLE = re.compile(r"(.* )?(labels?|targets?|class(es)?|category)( \w+)?|split|fold")


@dataclass
class Table:
    """Columns with a title are keyed by it, and the others by their position."""

    origin: str
    cells: pd.DataFrame  # Its index tells a user where a row is; it names nothing.
    indexed_by: Sequence[Hashable] = ()  # The columns that were a pandas index.
    left_out: list[str] = field(default_factory=list)
    array: np.ndarray | None = None  # The numbers as they came, which saves a copy of wide codes.

    def __len__(self) -> int:
        return len(self.cells)

    def leave_out(self, titles: Sequence[Hashable], reason: str = "") -> None:
        if titles:
            self.cells = self.cells.drop(columns=list(titles))
            shown = cells.listing(map(quoted, titles))
            self.left_out += [f"{shown} in {self.origin} ({reason})"] if reason else []


@dataclass
class Key:
    """A column that could name the rows."""

    title: Hashable
    names: pd.Series  # As text.
    is_text: bool
    is_counter: bool  # 0, 1, 2, ... or 1, 2, 3, ..., which may say no more than the order does.
    is_certain: bool  # If not, it names the rows only if the other side has the same names.


def quoted(title: Hashable) -> str:
    return {INDEX: "the index"}.get(str(title)) or (
        f"column {title}" if isinstance(title, int) else f"'{title}'"
    )


def is_name_title(title: Hashable) -> bool:
    words = " ".join(cells.title_words(title))
    return isinstance(title, str) and bool(NAME_TITLE.fullmatch(words) or words[:7] == "unnamed")


def key_of(table: Table, title: Hashable, is_certain: bool = True) -> Key:
    column = table.cells[title]
    is_text = not is_numeric_dtype(column)
    start = 0 if is_text else column.iloc[0]
    counts = not is_text and start in (0, 1) and (column == start + np.arange(len(column))).all()
    return Key(title, naming.as_names(column), is_text, bool(counts), is_certain)


def find_keys(table: Table, values: Sequence[str] = ()) -> list[Key]:
    """The columns of file names, ids and row numbers, but not those chosen as `values`."""
    keys = []
    for position, (title, dtype) in enumerate(table.cells.dtypes.items()):
        if str(title) in values or classes.MARK.search(str(title)):
            continue
        if title == INDEX or title in table.indexed_by:
            keys.append(key_of(table, title))
            continue
        titled_integers = isinstance(title, str) and is_integer_dtype(dtype)
        if not is_numeric_dtype(dtype) or titled_integers or position == 0 or is_name_title(title):
            verdict = _names_rows(title, table.cells[title])
            if verdict != "no" and table.cells.shape[1] > 1:
                keys.append(key_of(table, title, verdict == "yes"))
    return keys


def _names_rows(title: Hashable, column: pd.Series) -> str:
    """'yes', 'no' or 'perhaps'."""
    distinct, rows = column.nunique(), len(column)
    is_text = not is_numeric_dtype(column)
    if is_text and naming.are_files(column) and (is_name_title(title) or 2 * distinct > rows):
        return "yes"
    if distinct < 0.9 * rows or (is_float_dtype(column) and (column.dropna() % 1 != 0).any()):
        return "no"
    if is_name_title(title):
        return "yes"
    if is_text:
        return "yes" if rows > FEW_ROWS and not cells.is_numbers(column) else "perhaps"
    if set(cells.title_words(title)) & classes.QUANTITY_WORDS or column.dtype == bool:
        return "no"
    counts = column.is_monotonic_increasing or column.max() - column.min() == rows - 1
    return "yes" if counts and distinct == rows > FEW_ROWS else "perhaps"


def select(table: Table, patterns: Sequence[str], flag: str) -> list[Hashable]:
    """The columns with these titles or positions, in the table's order. * stands for any text."""
    titles, chosen = list(table.cells.columns), set()
    for pattern in patterns:
        found = [title for title in titles if str(title) == pattern] or [
            title for title in titles if fnmatch.fnmatchcase(str(title).lower(), pattern.lower())
        ]
        if not found:
            raise ConfigError(
                f"--{flag}: {table.origin} has no column '{pattern}'. "
                f"{suggest(pattern, map(str, titles))}"
            )
        chosen.update(found)
    return [title for title in titles if title in chosen]


def _keep_chosen(table: Table, patterns: Sequence[str], flag: str) -> None:
    chosen = set(select(table, patterns, flag))
    table.leave_out([title for title in table.cells if title not in chosen], "not chosen")


def leave_out_nested(table: Table) -> None:
    """Lists and records, such as boxes or the bytes of an image, are neither names nor values."""
    objects = table.cells.select_dtypes(exclude=["number", "bool"])
    nested = [
        t for t, c in objects.items() if c.dtype == object and not all(map(np.isscalar, c.dropna()))
    ]
    table.leave_out(nested, "lists or records")


def keep_factors(table: Table, choices: Choices) -> None:
    """Leaves only the factors in a table whose keys are gone, marked as the user chose."""
    if choices.factor_columns:
        _keep_chosen(table, choices.factor_columns, "factor_columns")
    else:
        text = table.cells.select_dtypes(exclude=["number", "bool"])
        splits = [t for t, column in text.items() if all(map(naming.is_split, column.unique()))]
        table.leave_out(splits, "training and test splits")
    marks = {
        title: f"{classes.factor_name(title)} ({kind})"
        for kind, patterns in (("classes", choices.classes), ("continuous", choices.continuous))
        for title in select(table, patterns, kind)
    }
    table.cells = table.cells.rename(columns=marks)


def separate(codes: Table, factors: Table, choices: Choices) -> None:
    """Leaves only the codes in `codes`. The tables' rows are paired and their keys are gone."""
    if choices.code_columns:
        _keep_chosen(codes, choices.code_columns, "code_columns")
    if choices.factor_columns:
        _keep_chosen(factors, choices.factor_columns, "factor_columns")
    twins = _twins(codes, factors)
    if choices.code_columns:
        if not choices.factor_columns and len(twins) < factors.cells.shape[1]:
            factors.leave_out(twins, "codes")
        return
    is_one_table = twins and len(twins) == codes.cells.shape[1]
    if is_one_table:
        raise Unclear(
            f"Every column of {codes.origin} is also a factor ({cells.listing(twins)}).",
            "code_columns",
        )
    codes.leave_out(twins, "factors")
    titles = [title for title in codes.cells if isinstance(title, str)]
    labels = [t for t in titles if LABEL_TITLE.fullmatch(" ".join(cells.title_words(t)))]
    if len(labels) < codes.cells.shape[1]:
        codes.leave_out(labels, "labels")
    text = codes.cells.select_dtypes(exclude=["number", "bool"])
    codes.leave_out([t for t, column in text.items() if not cells.is_numbers(column)], "text")
    _check_one_kind(codes)


def _twins(codes: Table, factors: Table) -> list[Hashable]:
    """The columns that both tables have, with the same title and the same cells."""
    shared = [t for t in factors.cells if isinstance(t, str) and t in codes.cells]
    return [t for t in shared if _same(codes.cells[t], factors.cells[t])]


def _same(one: pd.Series, other: pd.Series) -> bool:
    if is_numeric_dtype(one) and is_numeric_dtype(other):
        return bool(np.allclose(one.astype(float), other.astype(float), 1e-6, 0, equal_nan=True))
    return cells.words(one).tolist() == cells.words(other).tolist()


def _check_one_kind(codes: Table) -> None:
    """Codes look alike: z0, z1, ..., or all fractions, or all whole numbers."""
    stems = {title: re.sub(r"\d+", "*", str(title)).lower() for title in codes.cells}
    sizes = collections.Counter(stems.values())
    kinds = collections.defaultdict(list)
    for title, dtype in codes.cells.dtypes.items():
        is_whole = is_integer_dtype(dtype) or is_bool_dtype(dtype)
        if isinstance(title, str) and sizes[stems[title]] > 1:
            kinds[stems[title]].append(title)
        elif not is_whole or codes.cells[title].nunique() > 1:  # A dead code may be written as 0.
            kinds[f"{is_whole} {isinstance(title, str)}"].append(title)
    if len(kinds) > 1:
        groups = "; ".join(cells.listing(titles, 4) for titles in list(kinds.values())[:5])
        raise Unclear(
            f"{codes.origin} has columns of {len(kinds)} kinds, perhaps not all codes: {groups}.",
            "code_columns",
        )
