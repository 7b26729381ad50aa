"""How much the codes depend on each other."""

import numpy as np

from disent_cl.metrics import information
from disent_cl.metrics.samples import Scores
from disent_cl.represent.steps import standardizer

SMALLEST_EIGENVALUE = 1e-12


def dependence(codes: np.ndarray, bins: np.ndarray) -> Scores:
    """dlib's unsupervised scores of codes [samples, codes] and their bins [codes, samples].

    Dead codes are left out of the total correlation, and duplicates make it large but finite.
    """
    width = codes.shape[1]
    covariance = np.atleast_2d(np.cov(codes, rowvar=False))
    deviation = np.sqrt(np.diag(covariance))
    scale, alive = np.outer(deviation, deviation), standardizer(codes)[1] > 0
    living = np.ix_(alive, alive)
    spectrum = np.linalg.eigvalsh(covariance[living] / scale[living])
    distance = 2 * (
        np.trace(covariance) - np.sqrt(np.linalg.eigvalsh(covariance * scale).clip(0)).sum()
    )
    pairs = information.mutual_information(bins, bins)
    return {
        "gaussian_total_correlation": float(-np.log(spectrum.clip(SMALLEST_EIGENVALUE)).sum() / 2),
        "gaussian_wasserstein_correlation": float(distance),
        "gaussian_wasserstein_correlation_norm": float(distance / (np.trace(covariance) or 1)),
        "mutual_info_score": float((pairs.sum() - np.trace(pairs)) / max(1, width**2 - width)),
    }
