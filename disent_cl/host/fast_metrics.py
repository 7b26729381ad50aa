"""Our metric code behind dlib's functions, whose arrays have the samples on axis 1."""

from typing import Any

import gin
import numpy as np

from disent_cl.data.dealer import Dealer
from disent_cl.data.encoding import encoded
from disent_cl.metrics import predictors
from disent_cl.metrics.catalog import METRICS
from disent_cl.metrics.dci import importance_matrix
from disent_cl.metrics.sampler import draw_as_dlib
from disent_cl.metrics.samples import Samples, Split
from disent_cl.metrics.sap import score_matrix
from disent_cl.stages.metric_configurables import boosting, dlib_function

Array = np.ndarray

beta_vae = dlib_function(METRICS["beta_vae"])
factor_vae = dlib_function(METRICS["factor_vae"])
mig = dlib_function(METRICS["mig"])
sap = dlib_function(METRICS["sap"])
dci = dlib_function(METRICS["dci"])
modularity = dlib_function(METRICS["modularity"])
irs = dlib_function(METRICS["irs"])
unsupervised = dlib_function(METRICS["unsupervised"])
downstream_task = dlib_function(METRICS["downstream_task"])
fairness = dlib_function(METRICS["fairness"])


def generate_batch_factor_code(
    ground_truth_data: Any,
    representation_function: Any,
    num_points: int,
    random_state: Any,
    batch_size: int,
) -> tuple[Array, Array]:
    if isinstance(ground_truth_data, Dealer):  # It must see the whole draw, to leave a test set.
        factors, observations = ground_truth_data.sample(num_points, random_state)
        return obtain_representation(observations, representation_function, batch_size), factors.T
    codes, factors, _ = draw_as_dlib(
        ground_truth_data, representation_function, num_points, random_state, batch_size
    )
    return codes.T, factors.T


def obtain_representation(
    observations: Array, representation_function: Any, batch_size: int
) -> Array:
    batches = (observations[i : i + batch_size] for i in range(0, len(observations), batch_size))
    return np.concatenate(list(encoded(representation_function, batches))).T


def histogram_discretize(target: Array, num_bins: int = gin.REQUIRED) -> Array:
    from disent_cl.metrics import histograms

    return histograms.discretize(target.T, num_bins).astype(target.dtype)


def logistic_regression_cv() -> Any:
    from disent_cl.metrics.logistic import CrossValidated

    return CrossValidated()


def gradient_boosting_classifier() -> Any:
    return boosting()()


def compute_score_matrix(
    mus: Array, ys: Array, mus_test: Array, ys_test: Array, continuous_factors: bool
) -> Array:
    split = Split(Samples.of(mus.T, ys.T), Samples.of(mus_test.T, ys_test.T))
    return score_matrix(split, continuous_factors)


def compute_importance_gbt(
    x_train: Array, y_train: Array, x_test: Array, y_test: Array
) -> tuple[Array, float, float]:
    split = Split(Samples.of(x_train.T, y_train.T), Samples.of(x_test.T, y_test.T))
    models = predictors.fit_each_factor(split.train, boosting())
    found = predictors.informativeness(models, split)
    return importance_matrix(models), found["informativeness_train"], found["informativeness_test"]
