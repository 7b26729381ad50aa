"""How a metric declares itself. Its gin name, its checks and its place in reports follow."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from disent_cl.errors import require, require_count

NUM_TRAIN, NUM_TEST, BATCH_SIZE = 10_000, 5_000, 16
MOST_SAMPLES, MOST_RESAMPLES = 10_000_000, 10_000
FEWEST_SAMPLES = {"num_train": 2, "num_test": 2, "num_eval": 2, "num_variance_estimate": 2}

# What a metric may need.
FACTORS = "factors"
GRID = "a full grid"
PREDICTOR = "gin's predictor"

Rule = Callable[[str, Any], None]


class Headline(NamedTuple):
    """A number that stands for a metric."""

    label: str
    key: str
    sign: int = 1  # -1 where lower is better.
    disentanglement: bool = False  # Reports set these scores against informativeness.


@dataclass(frozen=True)
class Metric:
    """`compute` takes a sampler, and then its settings, each with a default."""

    name: str
    compute: Callable[..., dict[str, Any]]
    headlines: tuple[Headline, ...]
    dlib_name: str | None = None  # Its gin name, where dlib has the metric.
    needs: frozenset[str] = frozenset({FACTORS})
    rules: Mapping[str, Rule] = field(default_factory=dict)  # For settings other than counts.
    most_codes: int | None = None
    revision: int = 2  # Raised when the same settings would give another score.

    @property
    def gin_name(self) -> str:
        return self.dlib_name or self.name

    @property
    def settings(self) -> dict[str, inspect.Parameter]:
        return dict(list(inspect.signature(self.compute).parameters.items())[1:])

    def check(self, settings: Mapping[str, Any]) -> None:
        for name, value in settings.items():
            setting = f"{self.gin_name}.{name}"
            if name in self.rules:
                self.rules[name](setting, value)
            elif name in FEWEST_SAMPLES or name == "batch_size":
                require_count(setting, value, FEWEST_SAMPLES.get(name, 1), MOST_SAMPLES)


def require_counts(setting: str, value: Any) -> None:
    require(isinstance(value, list | tuple) and bool(value), setting, value, "a list of counts")
    for count in value:
        require_count(setting, count, 2, MOST_SAMPLES)
