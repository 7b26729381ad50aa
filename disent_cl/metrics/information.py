"""The mutual information between binned codes and factors, which several metrics score."""

from typing import NamedTuple

import numpy as np

from disent_cl.metrics import uncertainty
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import Samples
from disent_cl.metrics.uncertainty import Spread

# Half of a few hundred images hardly fills the bins, and the scores of such halves vary less than
# the whole's. So only a small group is left out at a time.
JACKKNIFE_GROUPS = 11


class Information(NamedTuple):
    matrix: np.ndarray  # [codes, factors], in nats
    entropy: np.ndarray  # [factors]

    @property
    def shares(self) -> np.ndarray:
        """The matrix over each factor's entropy."""
        return self.matrix / np.where(self.entropy > 0, self.entropy, 1)


def binned(sampler: Sampler, codes: np.ndarray) -> np.ndarray:
    """[samples, codes] -> [codes, samples]."""
    from disent_cl.metrics import histograms

    return (sampler.options.discretize or histograms.discretize)(codes)


def measure(sampler: Sampler, samples: Samples) -> Information:
    from disent_cl.metrics.histograms import mutual_information

    factors = samples.factors.T
    matrix = mutual_information(binned(sampler, samples.codes), factors)
    return Information(matrix, np.diag(mutual_information(factors, factors)))


def estimate(sampler: Sampler, pool: Samples) -> Spread[Information]:
    key = (Information, pool)
    if key not in sampler.shared:
        sampler.shared[key] = uncertainty.spread(
            lambda samples: measure(sampler, samples), pool, sampler.resamples(), JACKKNIFE_GROUPS
        )
    return sampler.shared[key]


def cooccurrence_matrix(matrix: np.ndarray) -> np.ndarray:
    """The cosines between the factors' columns: [codes, factors] -> [factors, factors]."""
    lengths = np.linalg.norm(matrix, axis=0)
    directions = matrix / np.where(lengths > 0, lengths, 1)
    return directions.T @ directions
