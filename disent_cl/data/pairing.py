"""Pairs codes with factors, row by row, and says what was read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from disent_cl.data import cells, classes, columns, frames, matching
from disent_cl.data.choices import Choices, Unclear, remedies
from disent_cl.data.columns import Table
from disent_cl.data.factors import Factors
from disent_cl.errors import DataError

AS_ARRAYS = "or pass only the values (.to_numpy()) to pair them in order."
IN_PYTHON = {
    "code_columns": "Select the codes and pass their values, as in table[columns].to_numpy().",
    "factor_columns": "Select the factors and pass their values, as in table[columns].to_numpy().",
    "match_by": f"Give both sides the same index, with each name once, {AS_ARRAYS}",
    "in_order": f"Give both sides the same index in the same order, {AS_ARRAYS}",
    "shared_rows": "Keep only the rows that both have, as in factors.loc[codes.index].",
}
ROWS_TO_COMPARE = 2000
CLEARLY_BETTER = 20  # Unrelated codes gain this much from another order less than once in 10,000.


def as_codes(values: Any) -> np.ndarray:
    """Takes a tensor of any framework."""
    try:
        codes = frames.as_array(values)
        codes = codes if codes.dtype in (np.float32, np.float64) else codes.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"The codes are not an array of numbers ({error}). Give [samples, codes]."
        ) from error
    if not codes.ndim or not codes.size:
        raise DataError(f"The codes have shape {codes.shape}. Give [samples, codes].")
    return codes.reshape(len(codes), -1)


def pair(codes: Any, factors: Any, names: Any = None) -> tuple[np.ndarray, Factors]:
    """Takes what `frames.as_table` takes. `names` are the titles of the factors' columns."""
    if isinstance(factors, str) or hasattr(factors, "sample_observations"):
        raise DataError(
            "The factors are not an array. Give [samples, factors], or a function as the codes."
        )
    labels = frames.as_table(factors, "the factors")
    if names is not None:
        name_columns(labels, names)
    with remedies(IN_PYTHON):
        return pair_tables(frames.as_table(codes, "the codes"), labels, Choices())


def name_columns(table: Table, names: Any) -> None:
    titles = [title for title in table.cells if title not in table.indexed_by]
    names = [cells.as_text(name).strip() for name in np.ravel(list(names))]
    if not len(titles) == len(names) == len(set(names)):
        raise DataError(
            f"There are {len(titles)} factors in {table.origin}, but {len(set(names))} different "
            "names. Give one each."
        )
    table.cells = table.cells.rename(columns=dict(zip(titles, names, strict=True)))


def pair_tables(codes: Table, labels: Table, choices: Choices) -> tuple[np.ndarray, Factors]:
    """The rows come in the order of the codes."""
    match = matching.match_rows(codes, labels, choices)
    if match.key is None:
        _check_shapes(codes, labels)
    if len(match.samples) < len(codes):
        codes.cells = codes.cells.iloc[match.samples]
    labels.cells = labels.cells.iloc[match.labels]
    columns.separate(codes, labels, choices)
    values, factors = _numbers(codes), read_factors(labels, choices)
    if not factors.names:
        reasons = " ".join([*factors.notes, _left_out(labels.left_out)])
        raise Unclear(f"There is no factor in {labels.origin}. {reasons}", "factor_columns")
    _check_rivals(values, factors, match)
    titles = [title for title in codes.cells if isinstance(title, str)]
    read = f"Codes: {values.shape[1]}" + (f" ({cells.listing(titles)})." if titles else ".")
    left_out = [*codes.left_out, *labels.left_out]
    factors.notes.insert(0, summary(f"{len(values)} rows", match.how, factors, left_out, read))
    return values, factors


def read_factors(labels: Table, choices: Choices) -> Factors:
    """For a table that is matched already, or that has no names."""
    columns.keep_factors(labels, choices)
    return classes.encode_factors(labels.cells, labels.origin)


def summary(
    what: str, names: str, factors: Factors, left_out: Sequence[str], codes: str = ""
) -> str:
    read = f"Factors: {cells.listing(factors.names, 12) or 'none'}."
    parts = f"Read {what}.", names and f"Names: {names}.", codes, read, _left_out(left_out)
    return " ".join(filter(None, parts))


def _left_out(items: Sequence[str]) -> str:
    return f"Left out: {'; '.join(items) or 'nothing'}."


def _check_shapes(codes: Table, labels: Table) -> None:
    ours, theirs = codes.cells.shape, labels.cells.shape
    shapes = f"The shape of {codes.origin} is {ours}, and that of {labels.origin} is {theirs}"
    if ours[0] != theirs[0] or theirs[1] > theirs[0]:
        if max(ours) == max(theirs):
            raise DataError(f"{shapes}. Samples go on axis 0: transpose what has them on axis 1.")
        if ours[0] != theirs[0]:
            raise DataError(
                f"{shapes}. Give both one row per sample, with no row of totals or units."
            )


def _numbers(codes: Table) -> np.ndarray:
    frame = codes.cells
    if not frame.shape[1]:
        raise Unclear(
            f"There are no codes in {codes.origin}. {_left_out(codes.left_out)}", "code_columns"
        )
    if codes.array is not None and codes.array.shape == frame.shape and codes.array.dtype != object:
        return as_codes(codes.array)
    is_plain = [isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes]
    plain = frame.loc[:, is_plain]
    finite = np.isfinite(plain).all()
    mended = {
        title: cells.as_numbers(
            frame[title],
            f"In {codes.origin}, code {title!r}",
            "Codes must be finite numbers.",
        )
        for title in frame.columns.difference(finite.index[finite], sort=False)
    }
    if mended:
        frame = pd.DataFrame({title: mended.get(title, frame[title]) for title in frame})
    dtype = np.float32 if (frame.dtypes == np.float32).all() else np.float64
    return np.array(frame.to_numpy(dtype), order="C")


def _check_rivals(codes: np.ndarray, factors: Factors, match: matching.Match) -> None:
    """Refuses a pairing that no names vouch for, if the codes clearly fit another one better."""
    rivals = {how: rows for how, rows in match.rivals.items() if (rows != match.labels).any()}
    if not rivals:
        return
    rows = np.random.default_rng(0).permutation(len(codes))[:ROWS_TO_COMPARE]
    some, as_given = _standardised(codes[rows]), factors.values[np.argsort(match.labels)]

    def fit(labels: np.ndarray) -> float:
        """The chi-squared statistics of each factor's best correlation, pooled."""
        sums = some.T @ _standardised(as_given[labels[rows]])
        return float((sums**2).max(axis=0).sum() / len(rows) / np.sqrt(sums.shape[1]))

    for how, labels in rivals.items():
        if fit(labels) > fit(match.labels) + CLEARLY_BETTER:
            chosen = "in their order" if match.key is None else "matched by number"
            raise Unclear(
                f"The rows may be paired wrongly: the codes fit the factors far better {how} "
                f"than {chosen}.",
                "in_order",
            )


def _standardised(values: np.ndarray) -> np.ndarray:
    values = np.nan_to_num(values, posinf=0, neginf=0).astype(np.float32)
    values -= values.mean(axis=0)
    spread = values.std(axis=0)
    return values / np.where(spread > 0, spread, 1)
