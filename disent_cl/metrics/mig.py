"""The mutual information gap (Chen et al. 2018), and two variants of it."""

import numpy as np

from disent_cl.metrics import importance, information
from disent_cl.metrics.information import Information
from disent_cl.metrics.metric import BATCH_SIZE, NUM_TRAIN, Headline, Metric
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import Scores


def mig(sampler: Sampler, num_train: int = NUM_TRAIN, batch_size: int = BATCH_SIZE) -> Scores:
    """How far each factor's best code is ahead of the next."""
    spread = information.estimate(sampler, sampler.pool(num_train, batch_size))
    return spread.score("discrete_mig", lambda found: importance.lead(found.shares).mean())


def mig_sup(sampler: Sampler, num_train: int = NUM_TRAIN) -> Scores:
    """How far each code's best factor is ahead of the next."""
    spread = information.estimate(sampler, sampler.pool(num_train))
    return spread.score("mig_sup", lambda found: importance.lead(found.shares.T).mean())


def dcimig(sampler: Sampler, num_train: int = NUM_TRAIN) -> Scores:
    return information.estimate(sampler, sampler.pool(num_train)).score("dcimig", _largest_gaps)


def _largest_gaps(found: Information) -> float:
    """Each code's gap goes to its best factor, which keeps the largest that it gets."""
    largest = np.zeros(len(found.entropy))
    np.maximum.at(largest, found.matrix.argmax(axis=1), importance.lead(found.matrix.T))
    return largest.sum() / (found.entropy.sum() or 1)


METRICS = (
    Metric("mig", mig, (Headline("MIG", "discrete_mig", disentanglement=True),), dlib_name="mig"),
    Metric("mig_sup", mig_sup, (Headline("MIG-sup", "mig_sup", disentanglement=True),)),
    Metric("dcimig", dcimig, (Headline("DCIMIG", "dcimig", disentanglement=True),)),
)
