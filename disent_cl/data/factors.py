"""Factors as the metrics take them."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Factors:
    values: np.ndarray  # [samples, factors], each column 0, 1, ... without gaps.
    names: list[str]
    continuous: dict[int, np.ndarray]  # By column: the numbers [samples] that were cut into bins.
    notes: list[str]  # What was read and left out; then how columns were treated.
