"""How much the codes depend on each other. It needs no factors."""

import numpy as np

from disent_cl.metrics import information, scaling
from disent_cl.metrics.metric import BATCH_SIZE, NUM_TRAIN, Headline, Metric
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import NotComputable, Scores

SMALLEST_EIGENVALUE = 1e-12


def dependence(codes: np.ndarray, bins: np.ndarray) -> Scores:
    """dlib's unsupervised scores of codes [samples, codes] and their bins [codes, samples].

    Dead codes are left out of the total correlation, and duplicates make it large but finite.
    """
    from disent_cl.metrics.histograms import mutual_information

    width = codes.shape[1]
    covariance = np.atleast_2d(np.cov(codes, rowvar=False))
    deviation = np.sqrt(np.diag(covariance))
    scale, alive = np.outer(deviation, deviation), scaling.is_alive(codes)
    living = np.ix_(alive, alive)
    spectrum = np.linalg.eigvalsh(covariance[living] / scale[living])
    distance = 2 * (
        np.trace(covariance) - np.sqrt(np.linalg.eigvalsh(covariance * scale).clip(0)).sum()
    )
    pairs = mutual_information(bins, bins)
    return {
        "gaussian_total_correlation": float(-np.log(spectrum.clip(SMALLEST_EIGENVALUE)).sum() / 2),
        "gaussian_wasserstein_correlation": float(distance),
        "gaussian_wasserstein_correlation_norm": float(distance / (np.trace(covariance) or 1)),
        "mutual_info_score": float((pairs.sum() - np.trace(pairs)) / max(1, width**2 - width)),
    }


def unsupervised(
    sampler: Sampler, num_train: int = NUM_TRAIN, batch_size: int = BATCH_SIZE
) -> Scores:
    codes = sampler.pool(num_train, batch_size).codes
    if sampler.holds_out and len(codes) <= np.count_nonzero(scaling.is_alive(codes)):
        raise NotComputable(f"{len(codes)} images are too few for as many codes or more")
    return dependence(codes, information.binned(sampler, codes))


METRICS = (
    Metric(
        "unsupervised",
        unsupervised,
        (Headline("Total correlation", "gaussian_total_correlation", -1),),
        dlib_name="unsupervised_metrics",
        needs=frozenset(),
        most_codes=4096,  # It compares every pair of codes.
    ),
)
