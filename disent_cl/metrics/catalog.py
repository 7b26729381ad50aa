"""The metrics by name, and what all of them do alike."""

import importlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from disent_cl.data import datasets
from disent_cl.errors import ConfigError, DataError, suggest
from disent_cl.metrics.metric import FACTORS, GRID, NUM_TEST, NUM_TRAIN, Metric
from disent_cl.metrics.sampler import Sampler, require_enough
from disent_cl.metrics.samples import NotComputable, Scores

# Each has a tuple METRICS, and imports nothing slow until it computes. Reports follow this order.
MODULES = (
    "fixed_factor",
    "mig",
    "sap",
    "dci",
    "med",
    "modularity",
    "irs",
    "infomec",
    "mcc",
    "linear",
    "factor_prediction",
    "unsupervised",
    "rankme",
    "downstream",
)
METRICS: dict[str, Metric] = {
    metric.name: metric
    for module in MODULES
    for metric in importlib.import_module(f"{__package__}.{module}").METRICS
}


def named(names: Sequence[str] | str, choices: Sequence[Metric]) -> list[Metric]:
    """Takes gin names too, in any letter case, with commas between, or 'all'."""

    def plain(name: str) -> str:
        return name.strip().lower().replace("-", "").replace("_", "")

    known = {plain(name): [m] for m in choices for name in (m.name, m.gin_name)}
    known["all"] = list(choices)
    listed = names.split(",") if isinstance(names, str) else names
    found: dict[str, Metric] = {}
    for name in [name for name in listed if name.strip()] or [""]:
        if plain(name) not in known:
            remedy = suggest(name, [*(metric.name for metric in choices), "all"])
            raise ConfigError(f"There is no metric called {name.strip()!r}. {remedy}")
        found |= {metric.name: metric for metric in known[plain(name)]}
    return list(found.values())


def check_data(metric: Metric, data: datasets.ImageData) -> None:
    task = f"The metric {metric.name}"
    if FACTORS in metric.needs:
        datasets.require_factors(data, task)
        if data.has_ids:
            require_enough(data.num_images)
    if GRID in metric.needs and not data.is_grid:
        raise datasets.not_a_grid(data, task)


def check_width(metric: Metric, sampler: Sampler) -> None:
    if metric.most_codes is None:
        return
    probe = sampler.data.sample_observations(1, np.random.RandomState(0))
    width = np.shape(sampler.encode(probe))[1]
    if width > metric.most_codes:
        raise DataError(
            f"The metric {metric.name} takes at most {metric.most_codes} codes, and there are "
            f"{width}. Reduce them, for instance by PCA, or leave it out."
        )


def compute(metric: Metric, sampler: Sampler, **settings: Any) -> Scores:
    """Where the score has no meaning, its headlines are NaN and `not_computed` says why."""
    metric.check(settings)
    check_width(metric, sampler)
    try:
        scores = metric.compute(sampler, **settings)
    except NotComputable as reason:
        scores = {line.key: math.nan for line in metric.headlines} | {"not_computed": str(reason)}
    scores["held_out"] = int(sampler.holds_out)
    data = sampler.data
    if not sampler.holds_out and data.has_ids and data.num_images < NUM_TRAIN + NUM_TEST:
        sampler.note(
            f"The published protocol draws these {data.num_images} images again and again, and "
            "tests predictors on images that they were fitted on. No interval would be true."
        )
        return {k: v for k, v in scores.items() if not k.endswith(("_low", "_high", "_chance"))}
    return scores
