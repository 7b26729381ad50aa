"""The mean correlation coefficient, by ranks, under the best matching of codes to factors."""

import dataclasses

import numpy as np

from disent_cl.metrics import scaling, uncertainty
from disent_cl.metrics.metric import NUM_TRAIN, Headline, Metric
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import Samples, Scores


def matched_correlation(ranked: Samples) -> float:
    """A factor that is left without a code counts as 0."""
    from scipy.optimize import linear_sum_assignment

    codes, values = (scaling.standardized(part) for part in (ranked.codes, ranked.values))
    correlations = np.abs(codes.T.astype(np.float64) @ values) / len(ranked)
    matched = correlations[linear_sum_assignment(correlations, maximize=True)]
    return matched.sum() / len(ranked.columns)


def mcc(sampler: Sampler, num_train: int = NUM_TRAIN) -> Scores:
    from scipy.stats import rankdata

    pool = sampler.pool(num_train)
    codes, values = (
        rankdata(part, axis=0).astype(np.float32) for part in (pool.codes, pool.values)
    )
    ranked = dataclasses.replace(pool, codes=codes, values=values)
    return uncertainty.spread(matched_correlation, ranked, sampler.resamples()).score("mcc")


METRICS = (Metric("mcc", mcc, (Headline("MCC", "mcc", disentanglement=True),)),)
