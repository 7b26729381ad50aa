"""SAP (Kumar et al. 2018): how far the code that best predicts each factor leads the next."""

from functools import partial

import numpy as np

from disent_cl.errors import require_flag
from disent_cl.metrics import importance, scaling, uncertainty
from disent_cl.metrics.metric import (
    BATCH_SIZE,
    NUM_TEST,
    NUM_TRAIN,
    Headline,
    Metric,
)
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import Samples, Scores, Split

CONTENDERS = 10  # Resamples refit each factor's best codes only.
MOST_SHUFFLED_CELLS = 1_000_000  # Larger samples get their chance level from one shuffle.


def explained_variance_matrix(train: Samples) -> np.ndarray:
    """The squared correlations [codes, factors]; 0 for a dead code."""
    codes, values = (scaling.standardized(part) for part in (train.codes, train.values))
    return np.square(codes.T.astype(np.float64) @ values / len(train))


def score_matrix(split: Split, continuous_factors: bool) -> np.ndarray:
    """[codes, factors]: the variance explained of a continuous factor, else the test accuracy."""
    from disent_cl.metrics.svm import accuracy_matrix

    columns = split.train.columns
    discrete = [i for i, f in enumerate(columns) if not (continuous_factors or f.continuous)]
    if len(discrete) == len(columns):
        return accuracy_matrix(*split)
    matrix = explained_variance_matrix(split.train)
    if discrete:
        matrix[:, discrete] = accuracy_matrix(*(part.with_factors(discrete) for part in split))
    return matrix


def sap(
    sampler: Sampler,
    num_train: int = NUM_TRAIN,
    num_test: int = NUM_TEST,
    batch_size: int = BATCH_SIZE,
    continuous_factors: bool = False,
) -> Scores:
    split = sampler.scaled_split(sampler.split(num_train, num_test, batch_size))
    matrix_of = partial(score_matrix, continuous_factors=continuous_factors)
    matrix, resamples = matrix_of(split), sampler.resamples()
    best = np.unique(np.argsort(matrix, axis=0)[-CONTENDERS:])
    contenders = split.with_codes(lambda codes: codes[:, best])
    shuffles = resamples if split.train.codes.size <= MOST_SHUFFLED_CELLS else min(1, resamples)
    spread = uncertainty.Spread(
        matrix,
        uncertainty.jackknives(matrix_of, contenders, resamples),
        uncertainty.shuffled(matrix_of, split, shuffles),
    )
    return spread.score("SAP_score", lambda matrix: importance.lead(matrix).mean())


METRICS = (
    Metric(
        "sap",
        sap,
        (Headline("SAP", "SAP_score", disentanglement=True),),
        dlib_name="sap_score",
        rules={"continuous_factors": require_flag},
    ),
)
