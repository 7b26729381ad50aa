"""DCI (Eastwood and Williams 2018), with dlib's boosted trees or with Lasso."""

from functools import partial
from typing import Any

import numpy as np

from disent_cl import console
from disent_cl.errors import require_between
from disent_cl.metrics import importance, predictors, uncertainty
from disent_cl.metrics.metric import (
    BATCH_SIZE,
    NUM_TEST,
    NUM_TRAIN,
    Headline,
    Metric,
)
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import NotComputable, Samples, Scores


def dci(
    sampler: Sampler,
    num_train: int = NUM_TRAIN,
    num_test: int = NUM_TEST,
    batch_size: int = BATCH_SIZE,
) -> Scores:
    from disent_cl.metrics.boosting import BoostedTrees

    split = sampler.scaled_split(sampler.split(num_train, num_test, batch_size))
    trees = sampler.options.boosted_trees() if sampler.options.boosted_trees else BoostedTrees
    if trees is BoostedTrees:
        resamples = sampler.costly_resamples("DCI", split.train)
    else:
        resamples = sampler.options.resamples() or 0  # Exact trees take a hundred times as long.

    with console.progress("Boosting", unit=" fits") as bar:

        def fit(train: Samples) -> list[Any]:
            models = predictors.fit_each_factor(train, trees)
            bar.update()
            return models

        spread = uncertainty.spread(fit, split.train, resamples)
    scores = importance.scores(spread.map(importance_matrix))
    return scores | predictors.informativeness(spread.observed, split)


def importance_matrix(models: list[Any]) -> np.ndarray:
    return np.abs(np.column_stack([model.feature_importances_ for model in models]))


def dci_lasso(sampler: Sampler, num_train: int = NUM_TRAIN, alpha: float = 0.02) -> Scores:
    """The importance is the absolute coefficient, with each factor's classes as its numbers."""
    from sklearn.linear_model import Lasso

    def fit(samples: Samples) -> np.ndarray:
        model = Lasso(alpha, precompute=len(samples) > samples.codes.shape[1])
        with predictors.default_iterations():
            model.fit(samples.codes.astype(np.float64), samples.factors)
        return np.abs(model.coef_).reshape(len(samples.columns), -1).T

    pool = sampler.pool(num_train)
    pool = pool.with_codes(sampler.scaler(pool.codes)(pool.codes))
    spread = uncertainty.spread(fit, pool, sampler.costly_resamples("DCI-Lasso", pool), groups=5)
    if not spread.observed.any():
        raise NotComputable(f"Lasso at alpha {alpha} finds no code that predicts a factor")
    return importance.scores(spread)


METRICS = (
    Metric(
        "dci", dci, (Headline("DCI", "disentanglement", disentanglement=True),), dlib_name="dci"
    ),
    Metric(
        "dci_lasso",
        dci_lasso,
        (Headline("DCI-Lasso", "disentanglement", disentanglement=True),),
        rules={"alpha": partial(require_between, low=1e-9, high=1e6)},
    ),
)
