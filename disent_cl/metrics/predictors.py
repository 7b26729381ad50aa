"""One classifier for each factor, and how often they are right."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from disent_cl import parallel
from disent_cl.metrics import uncertainty
from disent_cl.metrics.samples import Samples, Scores, Split


@contextmanager
def default_iterations() -> Iterator[None]:
    """The papers stop scikit-learn's solvers at their default limits, converged or not."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def fit_each_factor(train: Samples, make_model: Callable[[], Any]) -> list[Any]:
    return parallel.thread_map(
        lambda factor: make_model().fit(train.codes, factor), train.factors.T
    )


def fit_logistic(train: Samples, **settings: Any) -> list[Any]:
    """scikit-learn's multinomial logistic regression."""
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import LogisticRegression

    codes = train.codes.astype(np.float32, copy=False)

    def fit(factor: np.ndarray) -> Any:
        model = LogisticRegression(**settings) if np.ptp(factor) else DummyClassifier()
        return model.fit(codes, factor)

    with default_iterations():
        return parallel.solver_map(fit, train.factors.T)


def predict(models: list[Any], codes: np.ndarray) -> np.ndarray:
    """[samples, factors]."""
    return np.column_stack(parallel.thread_map(lambda model: model.predict(codes), models))


def informativeness(models: list[Any], split: Split) -> Scores:
    train, test = split
    scores = uncertainty.accuracy("informativeness_test", predict(models, test.codes), test)
    fitted = np.mean(predict(models, train.codes) == train.factors)
    return scores | {"informativeness_train": float(fitted)}


def by_factor(prefix: str, values: Any, samples: Samples) -> Scores:
    """Keys such as 'test_accuracy_factor_2', numbered as in the data set."""
    pairs = zip(samples.columns, values, strict=True)
    return {f"{prefix}_factor_{factor.number}": float(value) for factor, value in pairs}
