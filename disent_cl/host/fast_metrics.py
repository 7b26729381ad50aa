"""Our metric code behind dlib's functions, whose arrays have the samples on axis 1."""

from typing import Any

import gin
import numpy as np

from disent_cl.metrics import samples
from disent_cl.metrics.samples import Samples, Scores, Split
from disent_cl.stages.metric_configurables import boosting, bootstrap, draw_split

Array = np.ndarray


def _split(codes: Array, factors: Array, test_codes: Array, test_factors: Array) -> Split:
    train = Samples(codes.T, factors.T)
    return Split(train, Samples(test_codes.T, test_factors.T), train, resamples=bootstrap())


def _bins(codes: Array) -> Array:
    """Whatever discretizer gin names: [samples, codes] -> [codes, samples]."""
    from disentanglement_lib.evaluation.metrics import utils

    bins = np.asarray(utils.make_discretizer(codes.T))
    small = bins.astype(np.uint8)
    return small if np.array_equal(small, bins) else bins


def _with_information(split: Split) -> Split:
    from disent_cl.metrics import information

    split.information = information.estimate(
        _bins(split.pool.codes), split.pool.factors, split.resamples
    )
    return split


def generate_batch_factor_code(
    ground_truth_data: Any,
    representation_function: Any,
    num_points: int,
    random_state: Any,
    batch_size: int,
) -> tuple[Array, Array]:
    drawn = samples.draw(
        ground_truth_data, representation_function, num_points, random_state, batch_size
    )
    return drawn.codes.T, drawn.factors.T


def obtain_representation(
    observations: Array, representation_function: Any, batch_size: int
) -> Array:
    batches = (observations[i : i + batch_size] for i in range(0, len(observations), batch_size))
    return np.concatenate(list(samples.encoded(representation_function, batches))).T


def histogram_discretize(target: Array, num_bins: int = gin.REQUIRED) -> Array:
    from disent_cl.metrics import information

    return information.discretize(target.T, num_bins).astype(target.dtype)


def logistic_regression_cv() -> Any:
    from disent_cl.metrics.logistic import CrossValidated

    return CrossValidated()


def gradient_boosting_classifier() -> Any:
    return boosting()()


def compute_mig(mus_train: Array, ys_train: Array) -> Scores:
    from disent_cl.metrics import information

    return information.mig(
        _with_information(_split(mus_train, ys_train, mus_train, ys_train)).information
    )


def compute_sap(
    mus: Array, ys: Array, mus_test: Array, ys_test: Array, continuous_factors: bool
) -> Scores:
    from disent_cl.metrics import sap

    return sap.sap(_split(mus, ys, mus_test, ys_test), continuous_factors)


def compute_score_matrix(
    mus: Array, ys: Array, mus_test: Array, ys_test: Array, continuous_factors: bool
) -> Array:
    from disent_cl.metrics import sap

    matrix_of = sap.explained_variance_matrix if continuous_factors else sap.accuracy_matrix
    return matrix_of(Samples(mus.T, ys.T), Samples(mus_test.T, ys_test.T))


def compute_dci(mus_train: Array, ys_train: Array, mus_test: Array, ys_test: Array) -> Scores:
    from disent_cl.metrics.boosting import dci

    return dci(_split(mus_train, ys_train, mus_test, ys_test), boosting())


def compute_importance_gbt(
    x_train: Array, y_train: Array, x_test: Array, y_test: Array
) -> tuple[Array, float, float]:
    from disent_cl.metrics.boosting import correct, fit_each_factor, importance_matrix

    train, test = Samples(x_train.T, y_train.T), Samples(x_test.T, y_test.T)
    models = fit_each_factor(train, boosting())
    return importance_matrix(models), correct(models, train).mean(), correct(models, test).mean()


def compute_beta_vae_sklearn(
    ground_truth_data: Any,
    representation_function: Any,
    random_state: Any,
    artifact_dir: str | None = None,
    batch_size: int = gin.REQUIRED,
    num_train: int = gin.REQUIRED,
    num_eval: int = gin.REQUIRED,
) -> Scores:
    from disent_cl.metrics.interventions import beta_vae

    return beta_vae(
        ground_truth_data, representation_function, random_state, batch_size, num_train, num_eval
    )


def compute_factor_vae(
    ground_truth_data: Any,
    representation_function: Any,
    random_state: Any,
    artifact_dir: str | None = None,
    batch_size: int = gin.REQUIRED,
    num_train: int = gin.REQUIRED,
    num_eval: int = gin.REQUIRED,
    num_variance_estimate: int = gin.REQUIRED,
) -> Scores:
    from disentanglement_lib.evaluation.metrics.factor_vae import _prune_dims

    from disent_cl.metrics.interventions import factor_vae

    sizes = (batch_size, num_train, num_eval, num_variance_estimate)
    return factor_vae(ground_truth_data, representation_function, random_state, *sizes, _prune_dims)


def compute_modularity_explicitness(
    ground_truth_data: Any,
    representation_function: Any,
    random_state: Any,
    artifact_dir: str | None = None,
    num_train: int = gin.REQUIRED,
    num_test: int = gin.REQUIRED,
    batch_size: int = 16,
) -> Scores:
    from disent_cl.metrics.linear import modularity_explicitness

    split = draw_split(
        ground_truth_data, representation_function, random_state, num_train, num_test, batch_size
    )
    return modularity_explicitness(_with_information(split))


def unsupervised_metrics(
    ground_truth_data: Any,
    representation_function: Any,
    random_state: Any,
    artifact_dir: str | None = None,
    num_train: int = gin.REQUIRED,
    batch_size: int = 16,
) -> Scores:
    from disent_cl.metrics.unsupervised import dependence

    codes, _ = samples.draw(
        ground_truth_data, representation_function, num_train, random_state, batch_size
    )
    return dependence(codes, _bins(codes))


def robustness(codes: Array, factor_bins: Array, diff_quantile: float = 0.99) -> Scores:
    """dlib's IRS arithmetic on the living codes: [samples, codes], [factors, samples]."""
    from disentanglement_lib.evaluation.metrics.irs import scalable_disentanglement_score

    living = codes[:, np.ptp(codes, axis=0) > 0]
    score = (
        scalable_disentanglement_score(factor_bins.T, living, diff_quantile)["avg_score"]
        if living.size
        else 0
    )
    return {"IRS": float(score), "num_active_dims": living.shape[1]}


def compute_irs(
    ground_truth_data: Any,
    representation_function: Any,
    random_state: Any,
    artifact_dir: str | None = None,
    diff_quantile: float = 0.99,
    num_train: int = gin.REQUIRED,
    batch_size: int = gin.REQUIRED,
) -> Scores:
    codes, factors = samples.draw(
        ground_truth_data, representation_function, num_train, random_state, batch_size
    )
    return robustness(codes, _bins(factors), diff_quantile)
