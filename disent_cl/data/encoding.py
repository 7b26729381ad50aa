"""Passes batches of observations through a representation function."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from disent_cl.errors import DataError

Encode = Callable[[Any], np.ndarray]


def check_codes(codes: np.ndarray) -> np.ndarray:
    if not np.isfinite(codes).all():
        sample, code = np.argwhere(~np.isfinite(codes))[0]
        fault = "NaN" if np.isnan(codes[sample, code]) else "infinite"
        raise DataError(
            f"Code {code} of sample {sample} (counting from 0) is {fault}. "
            "Scores need finite codes: repair the model or remove such samples."
        )
    return codes


def encoded(function: Encode, batches: Iterable[Any]) -> Iterator[np.ndarray]:
    """The codes of each batch. A table of codes sees all batches first, to fill itself at once."""
    if hasattr(function, "prepare"):
        batches = list(batches)
        if batches:
            function.prepare(np.concatenate(batches))
        return map(function, batches)
    return (check_codes(np.asarray(function(batch))) for batch in batches)
