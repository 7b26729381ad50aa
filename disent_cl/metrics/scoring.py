"""Scores for codes from anywhere: arrays or a function of images. It needs no TensorFlow."""

import contextlib
import os
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from disent_cl.data.factors import Factors
from disent_cl.data.pairing import as_codes, pair
from disent_cl.errors import ConfigError, DataError, suggest
from disent_cl.metrics import samples
from disent_cl.metrics.samples import Samples, Scores, Split

DEFAULT_METRICS = ("mig", "med")
FEWEST_SAMPLES = 50
NUM_TRAIN, NUM_TEST, BATCH_SIZE, PRUNE_BELOW = 10_000, 5_000, 64, 0.06

# Name -> its gin name, and its function of a Split. The first two sample for themselves.
METRICS: dict[str, tuple[str, str]] = {
    "beta_vae": ("beta_vae_sklearn", ""),
    "factor_vae": ("factor_vae_score", ""),
    "mig": ("mig", "disent_cl.metrics.scoring:_mig"),
    "med": ("med", "disent_cl.metrics.linear:med"),
    "sap": ("sap_score", "disent_cl.metrics.sap:sap"),
    "dci": ("dci", "disent_cl.metrics.boosting:dci"),
    "dci_lasso": ("dci_lasso", "disent_cl.metrics.linear:dci_lasso"),
    "modularity": ("modularity_explicitness", "disent_cl.metrics.linear:modularity_explicitness"),
    "irs": ("irs", "disent_cl.metrics.scoring:_irs"),
    "unsupervised": ("unsupervised_metrics", "disent_cl.metrics.scoring:_unsupervised"),
    "cooccurrence": ("cooccurrence", "disent_cl.metrics.scoring:_cooccurrence"),
    "logistic_regression": ("logistic_regression", "disent_cl.metrics.linear:logistic_regression"),
    "linear_regression": ("linear_regression", "disent_cl.metrics.linear:linear_regression"),
    "factor_prediction": (
        "factor_prediction",
        "disent_cl.metrics.factor_prediction:factor_prediction",
    ),
}


class Result(dict[str, Scores]):
    """{metric: {key: value}}. `notes` says how the samples and the factors were treated."""

    notes: list[str]


def score(
    codes: Any,
    factors: Any,
    metrics: Sequence[str] | str = DEFAULT_METRICS,
    *,
    seed: int = 0,
    resamples: int | None = None,
    factor_names: Sequence[str] | None = None,
    num_train: int = NUM_TRAIN,
    num_test: int = NUM_TEST,
    pictures: Any = None,
) -> Result:
    """Scores codes [samples, codes] against factors [samples, factors].

    Or: `codes` is a function from float32 images [n, height, width, channels] in [0, 1] to codes,
    and `factors` is a data set or its name, from which `num_train` and `num_test` are drawn.
    `resamples` sets the bootstrap's size; `pictures` names a folder for the paper's pictures.
    """
    names = metric_names(metrics)
    if resamples is not None and resamples < 0:
        raise ConfigError(f"resamples={resamples} is not valid. Give 0 or more.")
    if not 0 <= seed < 2**32:
        raise ConfigError(f"seed={seed} is not valid. Give a number from 0 to 2**32 - 1.")
    result = Result()
    with contextlib.ExitStack() as stack:
        if callable(codes):
            _check_count(min(num_train, 3 * num_test))
            data, encode = stack.enter_context(_looked_up(codes, factors))
            split = _drawn_split(data, encode, seed, num_train, num_test, resamples)
            result.notes = list(getattr(data, "notes", []))
        else:
            split, result.notes = _array_split(codes, factors, factor_names, seed, resamples)
            data = encode = None
        for name in names:
            if name == "factor_prediction":
                result[name] = pkgutil.resolve_name(METRICS[name][1])(
                    split, getattr(data, "name", "")
                )
            elif METRICS[name][1]:
                result[name] = pkgutil.resolve_name(METRICS[name][1])(split)
            else:
                sources = (
                    [(data, encode)] * 2
                    if encode
                    else [_as_data(p, split) for p in (split.train, split.test)]
                )
                result[name] = _intervene(name, sources, seed, num_train, num_test)
        if pictures is not None:
            from disent_cl.metrics import figures

            figures.save_code_pictures(split, pictures, data, encode)
    return result


def metric_names(metrics: Sequence[str] | str) -> list[str]:
    listed = metrics.split(",") if isinstance(metrics, str) else metrics
    aliases = {gin_name: name for name, (gin_name, _) in METRICS.items()}
    aliases |= {name.replace("_", ""): name for name in METRICS}
    names = [
        aliases.get(key, key) for name in listed if (key := name.strip().lower().replace("-", "_"))
    ]
    if names == ["all"]:
        return list(METRICS)
    for name in names or [""]:
        if name not in METRICS:
            raise ConfigError(
                f"There is no metric called {name!r}. {suggest(name, [*METRICS, 'all'])}"
            )
    return list(dict.fromkeys(names))


def _check_count(count: int) -> None:
    if count < FEWEST_SAMPLES:
        raise DataError(f"{count} samples are too few to score. Give at least {FEWEST_SAMPLES}.")


def _array_split(
    codes: Any, factors: Any, names: Any, seed: int, resamples: int | None
) -> tuple[Split, list[str]]:
    codes, encoded = (
        (codes, factors) if isinstance(factors, Factors) else pair(codes, factors, names)
    )
    _check_count(len(codes))
    pool = Samples(samples.check_codes(codes), encoded.values)
    train, test = np.split(
        np.random.default_rng(seed).permutation(len(codes)), [2 * len(codes) // 3]
    )
    summary = (
        f"{codes.shape[1]} codes against {', '.join(encoded.names)}. Predictors are fitted on a "
        f"random {len(train)} samples and tested on {len(test)}."
    )
    split = Split(pool.take(train), pool.take(test), pool, encoded.names, resamples)
    return split, [summary, *encoded.notes]


def _looked_up(function: Callable[[np.ndarray], Any], data: Any) -> Any:
    from disent_cl.data import catalog, datasets
    from disent_cl.represent import code_cache as codes

    if isinstance(data, str | os.PathLike):
        data = catalog.load_dataset(data if isinstance(data, str) else f"path:{data}")
    if not hasattr(data, "sample_observations"):
        raise DataError(
            "A function is scored on a data set. Give one, or its name, in place of the factors."
        )
    datasets.require_factors(data, "Scoring")

    def encode(images: np.ndarray) -> np.ndarray:
        result = as_codes(function(np.asarray(images, np.float32)))
        if len(result) != len(images):
            raise DataError(
                f"The function gave {len(result)} rows for {len(images)} images. "
                "Return [images, codes]."
            )
        return samples.check_codes(result)

    probe = data.sample_observations(8, np.random.RandomState(0))
    if np.allclose(encode(probe.copy())[:4], encode(probe[:4].copy()), rtol=1e-3, atol=1e-4):
        return codes.looked_up(data, encode)
    return contextlib.nullcontext((data, encode))  # It is random, or depends on the batch.


def _drawn_split(
    data: Any, encode: Any, seed: int, num_train: int, num_test: int, resamples: int | None
) -> Split:
    from disent_cl.data.datasets import names_of_factors, with_holdout

    data, random_state = with_holdout(data), np.random.RandomState(seed)
    train, test = (
        samples.draw(data, encode, count, random_state) for count in (num_train, num_test)
    )
    return Split(train, test, train, names_of_factors(data), resamples)


def _as_data(part: Samples, split: Split) -> tuple[Any, Any]:
    """The rows as a data set whose observations are row numbers."""
    from disent_cl.data.datasets import TableData

    data = TableData("the arrays", part.codes, "", part.factors, split.names)
    data.is_grid, data.observations = False, np.asarray  # type: ignore[method-assign,assignment]
    return data, part.codes.__getitem__


def _intervene(name: str, sources: list[Any], seed: int, num_train: int, num_test: int) -> Scores:
    from disent_cl.metrics import interventions

    (data, encode), held_out = sources
    sizes = (np.random.RandomState(seed), BATCH_SIZE, num_train, num_test)
    if name == "beta_vae":
        return interventions.beta_vae(data, encode, *sizes, held_out)
    return interventions.factor_vae(
        data, encode, *sizes, num_train, lambda v: v**0.5 >= PRUNE_BELOW, held_out
    )


def _mig(split: Split) -> Scores:
    from disent_cl.metrics.information import mig

    return mig(split.information)


def _cooccurrence(split: Split) -> Scores:
    from disent_cl.metrics.information import cooccurrence

    return cooccurrence(split.information)


def _irs(split: Split) -> Scores:
    from disent_cl.host.fast_metrics import robustness
    from disent_cl.metrics.information import discretize

    return robustness(split.pool.codes, discretize(split.pool.factors))


def _unsupervised(split: Split) -> Scores:
    from disent_cl.metrics.information import discretize
    from disent_cl.metrics.unsupervised import dependence

    return dependence(split.pool.codes, discretize(split.pool.codes))
