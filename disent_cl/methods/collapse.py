"""Tells from the codes whether an encoder still separates images. A low loss does not."""

import numpy as np

COLLAPSED_BELOW = 0.01


def spread(codes: np.ndarray) -> float:
    """The share of the codes' length that varies between images: [samples, codes] -> [0, 1]."""
    codes = codes.astype(np.float64)
    length = np.square(codes).mean(axis=0).sum()
    return float(np.sqrt(codes.var(axis=0).sum() / length)) if length else 0.0


def health(codes: np.ndarray, *, unit_prior: bool) -> dict[str, float | bool]:
    """A VAE (`unit_prior`) has also collapsed when its means hardly move beside the prior."""
    variation = spread(codes)
    if unit_prior:
        variation = min(variation, float(codes.std(axis=0).max()))
    return {"code_spread": variation, "collapsed": variation < COLLAPSED_BELOW}
