"""Informativeness: how well linear models read the factors from the codes."""

import numpy as np

from disent_cl.metrics import predictors, uncertainty
from disent_cl.metrics.metric import NUM_TEST, NUM_TRAIN, Headline, Metric
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import Samples, Scores

RIDGES = np.logspace(-6, 3, 19)  # Times the number of samples.


def logistic_regression(
    sampler: Sampler, num_train: int = NUM_TRAIN, num_test: int = NUM_TEST
) -> Scores:
    split = sampler.scaled_split(sampler.split(num_train, num_test))
    models = predictors.fit_logistic(split.train)
    right = predictors.predict(models, split.test.codes) == split.test.factors
    each = predictors.by_factor("test_accuracy", right.mean(axis=0), split.test)
    return predictors.informativeness(models, split) | each


def linear_regression(
    sampler: Sampler, num_train: int = NUM_TRAIN, num_test: int = NUM_TEST
) -> Scores:
    """The RMSE over each factor's range. Chance is the error of predicting the mean."""
    from sklearn.linear_model import LinearRegression, RidgeCV

    train, test = sampler.split(num_train, num_test).standardized()
    if sampler.holds_out:  # With about as many codes as images, least squares is worse than chance.
        model = RidgeCV(RIDGES * len(train), alpha_per_target=True)
    else:
        model = LinearRegression()
    model.fit(train.codes.astype(np.float64), train.values)
    ranges = np.ptp(np.concatenate([train.values, test.values]), axis=0)

    def errors(samples: Samples, guesses: np.ndarray | None = None) -> np.ndarray:
        if guesses is None:
            guesses = model.predict(samples.codes).reshape(samples.values.shape)
        return np.sqrt(np.mean(np.square(guesses - samples.values), axis=0)) / ranges

    spread = uncertainty.Spread(
        errors(test),
        uncertainty.jackknives(errors, test, sampler.resamples()),
        [errors(test, train.values.mean(axis=0))],
    )
    scores = spread.score("test_error", np.mean) | {"train_error": float(errors(train).mean())}
    return scores | predictors.by_factor("test_error", spread.observed, test)


METRICS = (
    Metric(
        "logistic_regression",
        logistic_regression,
        (Headline("Logistic accuracy", "informativeness_test"),),
    ),
    Metric("linear_regression", linear_regression, (Headline("Linear error", "test_error", -1),)),
)
