"""Each declared metric as a function with dlib's signature, and the gin settings they share."""

import inspect
from collections.abc import Callable
from typing import Any

import gin
import numpy as np

from disent_cl.data.datasets import ImageData, as_image_data
from disent_cl.data.encoding import Encode
from disent_cl.errors import ConfigError, require, require_between, require_choice, require_count
from disent_cl.metrics import catalog
from disent_cl.metrics.metric import MOST_RESAMPLES, Metric
from disent_cl.metrics.sampler import HeldOut, Options, Published, Sampler
from disent_cl.metrics.samples import Scores
from disent_cl.stages import config

CALLER = ["ground_truth_data", "representation_function", "random_state", "artifact_dir"]
MOST_BINS = 1000


@gin.configurable
def bootstrap(resamples: int | None = None) -> int | None:
    """None: as many as are quick for each metric."""
    return resamples


@gin.configurable
def boosting(implementation: str = "binned") -> Any:
    """The class behind DCI and `gradient_boosting_classifier`."""
    if implementation == "sklearn":
        from sklearn.ensemble import GradientBoostingClassifier

        return GradientBoostingClassifier
    from disent_cl.metrics.boosting import BoostedTrees

    return BoostedTrees


def check_shared_settings() -> None:
    def is_function(setting: str, value: object) -> None:
        valid = isinstance(value, gin.config.ConfigurableReference) or callable(value)
        require(valid, setting, value, "a function, with @ and without brackets")

    rules: dict[str, Callable[[str, Any], None]] = {
        "bootstrap.resamples": lambda s, value: require_count(s, value, 0, MOST_RESAMPLES),
        "boosting.implementation": lambda s, value: require_choice(s, value, ("binned", "sklearn")),
        "discretizer.num_bins": lambda s, value: require_count(s, value, 2, MOST_BINS),
        "discretizer.discretizer_fn": is_function,
        "predictor.predictor_fn": is_function,
        "prune_dims.threshold": lambda s, value: require_between(s, value, 0),
    }
    for setting, rule in rules.items():
        configurable, _, name = setting.partition(".")
        if (value := gin.get_bindings(configurable).get(name)) is not None:
            rule(setting, value)


def _discretize(codes: np.ndarray) -> np.ndarray:
    """Whatever discretizer gin names: [samples, codes] -> [codes, samples]."""
    from disentanglement_lib.evaluation.metrics import utils

    bins = np.asarray(utils.make_discretizer(codes.T))
    small = bins.astype(np.uint8)
    return small if np.array_equal(small, bins) else bins


def gin_sampler(
    kind: type[Sampler],
    data: ImageData,
    encode: Encode,
    random_state: np.random.RandomState,
    pictures: Any = None,
    unit_prior: bool = False,
) -> Sampler:
    from disentanglement_lib.evaluation.metrics import factor_vae, utils

    options = Options(
        resamples=bootstrap,
        discretize=_discretize if config.bound("discretizer.discretizer_fn") else None,
        moves_beside_prior=factor_vae._prune_dims,
        boosted_trees=boosting,
        predictor=utils.make_predictor_fn,
        unit_prior=unit_prior,
        pictures=pictures,
    )
    return kind(data, encode, random_state, options)


def dlib_function(metric: Metric) -> Callable[..., Scores]:
    """The evaluation stage brings a `sampler`. A script that calls the function does not."""

    def function(*arguments: Any, **named: Any) -> Scores:
        settings = signature.bind(*arguments, **named).arguments
        data, encode, random_state, folder = (settings.pop(name, None) for name in CALLER)
        sampler = settings.pop("sampler", None)
        if sampler is None:
            data = as_image_data(data)
            as_in_dlib = metric.dlib_name and (data.is_dlibs or not data.has_ids)
            kind = Published if as_in_dlib else HeldOut
            sampler = gin_sampler(kind, data, encode, random_state, folder)
        return catalog.compute(metric, sampler, **settings)

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [
            *(inspect.Parameter(name, kind) for name in CALLER[:-1]),
            inspect.Parameter(CALLER[-1], kind, default=None),
            *metric.settings.values(),
            inspect.Parameter("sampler", inspect.Parameter.KEYWORD_ONLY, default=None),
        ]
    )
    function.__name__ = function.__qualname__ = metric.gin_name
    function.__module__, function.__doc__ = metric.compute.__module__, metric.compute.__doc__
    vars(function).update(__signature__=signature, metric=metric)
    return function


def _register(metric: Metric) -> None:
    gin.configurable(metric.name, denylist=[*CALLER, "sampler"])(dlib_function(metric))


def metric(compute: Callable[..., Scores]) -> Callable[..., Scores]:
    """Declares a user's metric for gin, `score` and reports, under the function's name.

    It takes a sampler and then its settings, and returns numbers by key. The first is its headline.
    """
    declared = Metric(compute.__name__, compute, headlines=())
    taken = catalog.METRICS.get(declared.name)
    if taken and taken.headlines:
        raise ConfigError(f"A built-in metric is called {declared.name}. Rename your function.")
    catalog.METRICS[declared.name] = declared
    with gin.unlock_config():
        _register(declared)
    return compute


for _metric in catalog.METRICS.values():
    if not _metric.dlib_name:  # Those take over dlib's gin names when dlib is imported.
        _register(_metric)
