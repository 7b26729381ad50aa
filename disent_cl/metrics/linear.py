"""Scores of linear predictors: informativeness, explicitness and DCI-Lasso."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from disent_cl import parallel
from disent_cl.metrics import boosting, importance, information, uncertainty
from disent_cl.metrics.samples import Samples, Scores, Split
from disent_cl.represent.steps import standardizer

LASSO_ALPHA = 0.02


@contextmanager
def _default_iterations() -> Iterator[None]:
    """The papers stop scikit-learn's solvers at their default limits, converged or not."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def standardized(split: Split) -> Split:
    mean, scale = standardizer(split.train.codes)
    train, test = (
        Samples((s.codes.astype(np.float32) - mean) * scale, s.factors)
        for s in (split.train, split.test)
    )
    return Split(train, test, split.pool, split.names)


def logistic_regression(split: Split) -> Scores:
    """The mean accuracy of multinomial logistic regression on the codes as they are."""
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import LogisticRegression

    codes = split.train.codes.astype(np.float32, copy=False)

    def fit(factor: np.ndarray) -> Any:
        return (LogisticRegression() if np.ptp(factor) else DummyClassifier()).fit(codes, factor)

    with _default_iterations():
        models = parallel.solver_map(fit, split.train.factors.T)
    scores = boosting.informativeness(models, split)
    for index, (model, factor) in enumerate(zip(models, split.test.factors.T, strict=True)):
        scores[f"test_accuracy_factor_{index}"] = float(
            np.mean(model.predict(split.test.codes) == factor)
        )
    return scores


def med(split: Split, topk: int = 2) -> Scores:
    accuracy = logistic_regression(standardized(split))
    accuracy = {key: value for key, value in accuracy.items() if key.startswith("informativeness")}
    return information.med(split.information, topk) | accuracy


def linear_regression(split: Split) -> Scores:
    """The least-squares error, as RMSE over each factor's range. Lower is better."""
    scaled = standardized(split)
    codes, means = scaled.train.codes.astype(np.float64), split.train.factors.mean(axis=0)
    weights = np.linalg.pinv(codes.T @ codes, 1e-12, hermitian=True) @ (
        codes.T @ (split.train.factors - means)
    )
    ranges = np.ptp(split.pool.factors, axis=0)
    train, test = (
        (s.codes @ weights + means - s.factors) / ranges for s in (scaled.train, scaled.test)
    )

    def rmse(errors: np.ndarray) -> np.ndarray:
        return np.sqrt(np.mean(errors**2, axis=0))

    resampled = [
        rmse(test[rows]).mean() for rows in uncertainty.resampled_rows(len(test), split.resamples)
    ]
    chance = rmse((split.test.factors - means) / ranges).mean()
    scores = uncertainty.bootstrapped("test_error", rmse(test).mean(), resampled, chance)
    scores |= {f"test_error_factor_{i}": float(error) for i, error in enumerate(rmse(test))}
    return scores | {"train_error": float(rmse(train).mean())}


def dci_lasso(split: Split, alpha: float = LASSO_ALPHA) -> Scores:
    from sklearn.linear_model import Lasso

    def fit(samples: Samples) -> np.ndarray:
        with _default_iterations():
            model = Lasso(alpha, precompute=True).fit(
                samples.codes.astype(np.float64), samples.factors
            )
        return np.abs(model.coef_).reshape(samples.factors.shape[1], -1).T

    return boosting.refitted_scores(
        fit(split.train), fit, split.train, boosting.default_refits(split)
    )


def explicitness(split: Split) -> Scores:
    """Ridgeway and Mozer 2018: the mean area under the ROC curve, one value against the rest."""
    from scipy.special import log_expit, softmax
    from scipy.stats import rankdata

    from disent_cl.metrics.logistic import Design, OneVersusRest

    def area(model: OneVersusRest, codes: np.ndarray, factor: np.ndarray) -> float:
        ranks = rankdata(
            softmax(log_expit(model.margins(codes).astype(np.float64)), axis=0), axis=1
        )
        truth = model.classes_[:, None] == factor
        hits = truth.sum(axis=1)
        pairs = hits * (len(factor) - hits)
        won = (ranks * truth).sum(axis=1) - hits * (hits + 1) / 2
        return float(np.mean(won[pairs > 0] / pairs[pairs > 0])) if pairs.any() else 0.5

    split = standardized(split)
    design = Design(split.train.codes, penalize_intercept=True)
    models = parallel.solver_map(lambda y: OneVersusRest(design, y), split.train.factors.T)
    return {
        f"explicitness_score_{name}": float(
            np.mean([area(m, part.codes, part.factors[:, i]) for i, m in enumerate(models)])
        )
        for name, part in (("train", split.train), ("test", split.test))
    }


def modularity_explicitness(split: Split) -> Scores:
    return split.information.score("modularity_score", importance.modularity) | explicitness(split)
