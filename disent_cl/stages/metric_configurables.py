"""Our metrics under dlib's signature and gin names."""

from typing import Any

import gin

from disent_cl.errors import require_between, require_choice, require_count
from disent_cl.metrics import samples
from disent_cl.metrics.samples import Scores, Split

CALLER = ["ground_truth_data", "representation_function", "random_state", "artifact_dir"]


@gin.configurable
def bootstrap(resamples: int | None = None) -> int | None:
    """None: 20, but for DCI and DCI-Lasso 5 on narrow codes and none on wide ones."""
    if resamples is not None:
        require_count("bootstrap.resamples", resamples, 0)
    return resamples


@gin.configurable
def boosting(implementation: str = "binned") -> Any:
    """The class behind DCI and `gradient_boosting_classifier`."""
    require_choice("boosting.implementation", implementation, ("binned", "sklearn"))
    if implementation == "sklearn":
        from sklearn.ensemble import GradientBoostingClassifier

        return GradientBoostingClassifier
    from disent_cl.metrics.boosting import BoostedTrees

    return BoostedTrees


def draw_split(
    data: Any,
    encode: Any,
    random_state: Any,
    num_train: int,
    num_test: int | None,
    batch_size: int = 16,
) -> Split:
    """Without `num_test`, the test part is the training part."""
    from disent_cl.data.datasets import names_of_factors

    train = samples.draw(data, encode, num_train, random_state, batch_size)
    test = (
        train
        if num_test is None
        else samples.draw(data, encode, num_test, random_state, batch_size)
    )
    return Split(train, test, train, names_of_factors(data), bootstrap())


def _draw_pictures(split: Split, artifact_dir: str | None, data: Any, encode: Any) -> None:
    if artifact_dir:
        from disent_cl.metrics import figures

        figures.save_code_pictures(split, artifact_dir, data, encode)


@gin.configurable(denylist=CALLER)
def med(
    ground_truth_data: Any,
    representation_function: Any,
    random_state: Any,
    artifact_dir: str | None = None,
    num_train: int = 10_000,
    num_test: int = 5_000,
    topk: int = 2,
) -> Scores:
    from disent_cl.metrics import linear

    require_count("med.topk", topk)
    split = draw_split(
        ground_truth_data, representation_function, random_state, num_train, num_test
    )
    _draw_pictures(split, artifact_dir, ground_truth_data, representation_function)
    return linear.med(split, topk)


@gin.configurable(denylist=CALLER)
def cooccurrence(
    ground_truth_data: Any,
    representation_function: Any,
    random_state: Any,
    artifact_dir: str | None = None,
    num_train: int = 10_000,
) -> Scores:
    from disent_cl.metrics import information

    split = draw_split(ground_truth_data, representation_function, random_state, num_train, None)
    _draw_pictures(split, artifact_dir, ground_truth_data, representation_function)
    return information.cooccurrence(split.information)


@gin.configurable(denylist=CALLER)
def logistic_regression(
    ground_truth_data: Any,
    representation_function: Any,
    random_state: Any,
    artifact_dir: str | None = None,
    num_train: int = 10_000,
    num_test: int = 5_000,
) -> Scores:
    from disent_cl.metrics import linear

    split = draw_split(
        ground_truth_data, representation_function, random_state, num_train, num_test
    )
    return linear.logistic_regression(split)


@gin.configurable(denylist=CALLER)
def linear_regression(
    ground_truth_data: Any,
    representation_function: Any,
    random_state: Any,
    artifact_dir: str | None = None,
    num_train: int = 10_000,
    num_test: int = 5_000,
) -> Scores:
    from disent_cl.metrics import linear

    split = draw_split(
        ground_truth_data, representation_function, random_state, num_train, num_test
    )
    return linear.linear_regression(split)


@gin.configurable(denylist=CALLER)
def dci_lasso(
    ground_truth_data: Any,
    representation_function: Any,
    random_state: Any,
    artifact_dir: str | None = None,
    num_train: int = 10_000,
    alpha: float = 0.02,
) -> Scores:
    from disent_cl.metrics import linear

    require_between("dci_lasso.alpha", alpha, 0, 1e6)
    split = draw_split(ground_truth_data, representation_function, random_state, num_train, None)
    return linear.dci_lasso(split, alpha)


@gin.configurable(denylist=CALLER)
def factor_prediction(
    ground_truth_data: Any,
    representation_function: Any,
    random_state: Any,
    artifact_dir: str | None = None,
    num_train: int = 100_000,
    num_test: int = 5_000,
    steps: int | None = None,
) -> Scores:
    from disent_cl.metrics import factor_prediction as mlp

    split = draw_split(
        ground_truth_data, representation_function, random_state, num_train, num_test
    )
    return mlp.factor_prediction(split, getattr(ground_truth_data, "name", ""), steps)
