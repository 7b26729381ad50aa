"""Makes a table of anything that holds codes or factors in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from disent_cl.data import cells, columns, naming
from disent_cl.data.columns import INDEX, Table
from disent_cl.errors import DataError


def as_array(values: Any) -> np.ndarray:
    """Takes a tensor of any framework."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if "float16" in str(values.dtype) else values
    return np.asarray(values)


def as_table(values: Any, origin: str) -> Table:
    """Takes an array, a tensor, a data frame, a series, a dict of columns or a dict of rows."""
    try:
        if hasattr(values, "to_pandas"):
            values = values.to_pandas()
        if isinstance(values, Mapping):
            values = _from_mapping(values)
        if isinstance(values, pd.Series):
            values = values.to_frame()
        if not isinstance(values, pd.DataFrame):
            values = as_array(values)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"Cannot make a table of {origin} ({error}). Give one row per sample, all as long."
        ) from error
    if not values.ndim or not values.size:
        raise DataError(f"The shape of {origin} is {values.shape}. Give one row per sample.")
    if isinstance(values, pd.DataFrame):
        return _from_frame(values, origin)
    if values.dtype.names:
        return as_table({name: values[name] for name in values.dtype.names}, origin)
    if values.dtype.kind == "c":
        raise DataError(f"The numbers in {origin} are complex. Give real ones.")
    array = values.reshape(len(values), -1)
    if array.dtype.kind not in "biu" and array.dtype not in (np.float32, np.float64):
        array = array.astype(object if array.dtype.kind in "OSUTM" else np.float64)
    table = Table(origin, pd.DataFrame(array, copy=False).infer_objects(), array=array)
    columns.leave_out_nested(table)
    return table


def _from_mapping(values: Mapping[Any, Any]) -> pd.DataFrame:
    if all(np.isscalar(value) for value in values.values()):
        return pd.Series(dict(values)).to_frame()
    if naming.are_files(list(values)):
        rows = [v if isinstance(v, Mapping) else as_array(v).ravel() for v in values.values()]
        return pd.DataFrame(rows, index=list(values))

    def column(value: Any) -> Any:
        if isinstance(value, pd.Series | Mapping):
            return value
        array = as_array(value)
        return list(array) if array.ndim > 1 else array

    return pd.DataFrame({title: column(value) for title, value in values.items()})


def _from_frame(frame: pd.DataFrame, origin: str) -> Table:
    index = frame.index
    index_title = INDEX if index.name is None or index.name in frame else str(index.name)
    if isinstance(index, pd.MultiIndex):
        index = index.map(lambda levels: " | ".join(map(str, levels)))
    table = from_cells(frame.reset_index(drop=True), origin)
    table.cells.insert(0, index_title, index, allow_duplicates=True)
    table.indexed_by = [index_title]
    return table


def from_cells(frame: pd.DataFrame, origin: str) -> Table:
    """For a frame whose index names nothing. A column of vectors becomes one column an element."""
    frame = frame.set_axis(pd.Index(map(_title, frame.columns), dtype=object), axis=1)
    if frame.columns.has_duplicates:
        title = frame.columns[frame.columns.duplicated()][0]
        raise DataError(f"There are two columns called '{title}' in {origin}. Rename one.")
    for title in frame.columns[frame.dtypes == np.dtype(object)]:
        if (vectors := _stacked(frame[title])) is not None:
            width = vectors.shape[1]
            titles = [f"{title}_{number}" for number in range(width)] if width > 1 else [title]
            parts = pd.DataFrame(vectors, frame.index, pd.Index(titles, dtype=object))
            frame = pd.concat([frame.drop(columns=title), parts], axis=1)
    table = Table(origin, frame.infer_objects())
    columns.leave_out_nested(table)
    return table


def _title(title: Any) -> int | str:
    """pandas' default titles 0, 1, 2, ... are positions, also once they were saved as text."""
    text = cells.as_text(title).strip()
    return int(text) if text.isdecimal() else text


def _stacked(column: pd.Series) -> np.ndarray | None:
    if not all(isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) for cell in column):
        return None
    try:
        vectors = np.stack([as_array(cell).ravel() for cell in column])
    except ValueError:
        return None
    return vectors if vectors.size and vectors.dtype.kind in "biuf" else None
