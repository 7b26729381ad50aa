"""RankMe (Garrido et al. 2023): how many directions the codes use. It needs no factors."""

import numpy as np

from disent_cl.metrics.metric import (
    NUM_TRAIN,
    Headline,
    Metric,
)
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import Scores


def effective_rank(codes: np.ndarray) -> float:
    """The exponential of the entropy of the singular values, scaled to sum to 1."""
    from scipy.stats import entropy

    lengths = np.linalg.svd(codes, compute_uv=False)
    return float(np.exp(entropy(lengths))) if lengths.any() else 0.0


def rankme(sampler: Sampler, num_train: int = NUM_TRAIN) -> Scores:
    """As published, an offset lowers the rank. The headline therefore takes the mean away."""
    codes = sampler.pool(num_train).codes.astype(np.float64)
    centred = codes - codes.mean(axis=0)
    return {"rankme_centred": effective_rank(centred), "rankme": effective_rank(codes)}


METRICS = (
    Metric("rankme", rankme, (Headline("RankMe, centred", "rankme_centred"),), needs=frozenset()),
)
