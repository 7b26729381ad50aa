"""Pairs codes and factors that are in memory, row by row."""

from typing import Any

import numpy as np

from disent_cl.data.factors import Factors, encode_factors
from disent_cl.errors import DataError


def as_codes(values: Any) -> np.ndarray:
    """Takes a tensor of any framework."""
    if hasattr(values, "detach"):
        values = values.detach().float().cpu()
    try:
        codes = np.asarray(values)
        codes = codes if codes.dtype in (np.float32, np.float64) else codes.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"The codes are not an array of numbers ({error}). Give [samples, codes]."
        ) from error
    if not codes.ndim or not codes.size:
        raise DataError(f"The codes have shape {codes.shape}. Give [samples, codes].")
    return codes.reshape(len(codes), -1)


def pair(codes: Any, factors: Any, names: Any = None) -> tuple[np.ndarray, Factors]:
    codes = as_codes(codes)
    shape = (
        np.shape(next(iter(factors.values()), ()))
        if isinstance(factors, dict)
        else np.shape(factors)
    )
    if not shape:
        raise DataError(
            "The factors are not an array. Give [samples, factors], or a function as the codes."
        )
    shapes = f"The codes have shape {codes.shape} and the factors {shape}"
    if shape[0] != len(codes) or shape[-1] > shape[0]:
        if max(codes.shape) == max(shape):
            raise DataError(f"{shapes}. Samples go on axis 0: transpose what has them on axis 1.")
        if shape[0] != len(codes):
            raise DataError(f"{shapes}. Give both one row per sample.")
    return codes, encode_factors(factors, "the factors", names)
