"""Scores for codes from anywhere: arrays or a function of images. It needs no TensorFlow."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from disent_cl.data import datasets
from disent_cl.data.encoding import Encode, check_codes
from disent_cl.data.factors import Factors
from disent_cl.data.pairing import as_codes, pair
from disent_cl.errors import ConfigError, DataError, is_count, suggest
from disent_cl.metrics import catalog
from disent_cl.metrics.metric import MOST_RESAMPLES, MOST_SAMPLES, PREDICTOR, Metric
from disent_cl.metrics.sampler import FEWEST_IMAGES, PROTOCOLS, Options, Sampler, require_enough
from disent_cl.metrics.samples import NotComputable, Scores

DEFAULT_METRICS = ("mig", "med")
Source = tuple[datasets.ImageData, Encode]


class Result(dict[str, Scores]):
    """{metric: {key: value}}. `notes` says how the samples and the factors were treated."""

    protocol: str
    notes: list[str]


def score(
    codes: Any,
    factors: Any,
    metrics: Sequence[str] | str = DEFAULT_METRICS,
    *,
    seed: int = 0,
    resamples: int | None = None,
    factor_names: Sequence[str] | None = None,
    num_train: int | None = None,
    num_test: int | None = None,
    pictures: Any = None,
    protocol: str = "held_out",
) -> Result:
    """Scores codes [samples, codes] against factors [samples, factors].

    Or: `codes` is a function from float32 images [n, height, width, channels] in [0, 1] to codes,
    and `factors` is a data set or its name. `num_train` and `num_test` replace each metric's own
    counts, `resamples` sets the effort for intervals, and `pictures` names a folder for pictures.
    """
    chosen = choose_metrics(metrics)
    check_options(seed, resamples, num_train, num_test, protocol)
    counts = {"num_train": num_train, "num_test": num_test, "num_eval": num_test}
    options, kind = Options(resamples=lambda: resamples), PROTOCOLS[protocol]
    source: contextlib.AbstractContextManager[Source]
    if callable(codes):
        source = _function_on(factors, codes, kind.holds_out)
    else:
        source = contextlib.nullcontext(_rows(codes, factors, factor_names))
    result = Result()
    with source as (data, encode):
        sampler = kind(data, encode, np.random.RandomState(seed), options)
        for metric in chosen:
            catalog.check_data(metric, data)
            catalog.check_width(metric, sampler)
        for metric in chosen:
            if not sampler.holds_out:
                sampler.random_state.seed(seed)  # As if each metric were a command of its own.
            settings = {key: n for key, n in counts.items() if n and key in metric.settings}
            result[metric.name] = catalog.compute(metric, sampler, **settings)
        if pictures is not None:
            _save_pictures(sampler, pictures)
    result.protocol = protocol
    result.notes = [*data.notes, f"Protocol: {protocol}.", *sampler.notes]
    return result


def choose_metrics(names: Sequence[str] | str) -> list[Metric]:
    return catalog.named(names, [m for m in catalog.METRICS.values() if PREDICTOR not in m.needs])


def check_options(seed: Any, resamples: Any, num_train: Any, num_test: Any, protocol: Any) -> None:
    for name, value, least, most in (
        ("seed", seed, 0, 2**32 - 1),
        ("resamples", resamples, 0, MOST_RESAMPLES),
        ("num_train", num_train, FEWEST_IMAGES, MOST_SAMPLES),
        ("num_test", num_test, FEWEST_IMAGES // 3, MOST_SAMPLES),
    ):
        if value is not None and not is_count(value, least, most):
            raise ConfigError(
                f"{name}={value!r} is not valid. Give a whole number from {least} to {most}."
            )
    if protocol not in PROTOCOLS:
        raise ConfigError(f"There is no protocol {protocol!r}. {suggest(protocol, PROTOCOLS)}")


def _rows(codes: Any, factors: Any, names: Any) -> Source:
    """The arrays as a data set whose observations are row numbers."""
    if not isinstance(factors, Factors):
        codes, factors = pair(codes, factors, names)
    require_enough(len(codes))
    if not factors.names:
        raise DataError("There are no factors that vary. Give at least one.")
    return datasets.Rows(factors), check_codes(codes).__getitem__


@contextlib.contextmanager
def _function_on(data: Any, function: Callable[..., Any], holds_out: bool) -> Iterator[Source]:
    from disent_cl.data.catalog import load_dataset
    from disent_cl.represent import code_cache

    if isinstance(data, str | os.PathLike):
        data = load_dataset(data if isinstance(data, str) else f"path:{data}")
    if not hasattr(data, "sample_observations"):
        raise DataError(
            "A function is scored on a data set. Give one, or its name, in place of the factors."
        )
    data = datasets.as_image_data(data)

    def encode(images: np.ndarray) -> np.ndarray:
        codes = as_codes(function(np.asarray(images, np.float32)))
        if len(codes) != len(images):
            raise DataError(
                f"The function gave {len(codes)} rows for {len(images)} images. "
                "Return [images, codes]."
            )
        return check_codes(codes)

    if holds_out or not _is_fixed(encode, data):
        yield data, encode
    else:  # The published protocol draws each image many times.
        with code_cache.looked_up(data, encode) as source:
            yield source


def _is_fixed(encode: Encode, data: datasets.ImageData) -> bool:
    """False if the function is random, or depends on the batch."""
    probe = data.sample_observations(8, np.random.RandomState(0))
    return np.allclose(encode(probe.copy())[:4], encode(probe[:4].copy()), rtol=1e-3, atol=1e-4)


def _save_pictures(sampler: Sampler, folder: Any) -> None:
    from disent_cl.metrics import figures

    datasets.require_factors(sampler.data, "The heat map")
    try:
        figures.save(sampler, sampler.pool(), folder)
    except NotComputable as reason:
        sampler.note(f"There are no pictures, since {reason}.")
