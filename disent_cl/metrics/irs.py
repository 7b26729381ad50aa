"""The interventional robustness score (Suter et al. 2019), by dlib's arithmetic."""

from functools import partial

import numpy as np

from disent_cl.errors import require_between
from disent_cl.metrics import information, uncertainty
from disent_cl.metrics.metric import (
    BATCH_SIZE,
    NUM_TRAIN,
    Headline,
    Metric,
)
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import Samples, Scores


def irs(
    sampler: Sampler,
    diff_quantile: float = 0.99,
    num_train: int = NUM_TRAIN,
    batch_size: int = BATCH_SIZE,
) -> Scores:
    from disentanglement_lib.evaluation.metrics.irs import scalable_disentanglement_score

    def robustness(samples: Samples) -> float:
        living = samples.codes[:, np.ptp(samples.codes, axis=0) > 0]
        if not living.size:
            return 0.0
        if sampler.holds_out:
            living = living - living.mean(axis=0, dtype=np.float64)
        bins = information.binned(sampler, samples.factors).T
        return scalable_disentanglement_score(bins, living, diff_quantile)["avg_score"]

    pool = sampler.pool(num_train, batch_size)
    spread = uncertainty.spread(robustness, pool, sampler.costly_resamples("IRS", pool))
    active = np.count_nonzero(np.ptp(pool.codes, axis=0))
    return spread.score("IRS") | {"num_active_dims": int(active)}


METRICS = (
    Metric(
        "irs",
        irs,
        (Headline("IRS", "IRS", disentanglement=True),),
        dlib_name="irs",
        rules={"diff_quantile": partial(require_between, low=0, high=1)},
    ),
)
