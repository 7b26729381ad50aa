"""A model's codes for a fixed sample of its images, by which models are ranked without labels."""

import math
from pathlib import Path

import numpy as np

from disent_cl.metrics import udr
from disent_cl.stages import weights

FILE = "probe.npz"
IMAGES, MOST_CODES = 1024, 2048  # Of wider codes, evenly spaced ones are kept.


def write(model: Path, means: np.ndarray, logvars: np.ndarray | None) -> None:
    """`logvars` are those of a model with a unit prior."""
    kept = slice(None, None, math.ceil(means.shape[1] / MOST_CODES))
    is_used = udr.used_codes(means, logvars)
    weights.write(model / FILE, {"codes": means[:, kept], "is_used": is_used[kept]})


def read(model: Path) -> tuple[np.ndarray, np.ndarray]:
    """The codes, and which of them the model uses."""
    saved = weights.read(model / FILE, "Delete it, or train that model again.")
    return saved["codes"], saved["is_used"]
