"""The gin names that say which stages a run has, and which runs a sweep has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gin

from disent_cl.errors import require

PAPER_EVALUATIONS = {"mean": ["beta_vae", "factor_vae", "dci", "med"], "pca": ["mig", "sap"]}


@gin.configurable("run")
@dataclass
class Stages:
    """Both tables map a file in postprocess/ to files in metrics/ or reasoning/.

    A file is given by its bare name or by its path, and 'a+b' reads one after the other.
    """

    evaluations: Mapping[str, Sequence[str]] | None = None  # None: the disentangling paper's.
    reasoning: Mapping[str, Sequence[str]] | None = None
    score_dataset: str | None = None  # None: the training data.
    untrained_baseline: bool = False

    def __post_init__(self) -> None:
        for name, example in ("evaluations", "mig"), ("reasoning", "wren"):
            table = getattr(self, name)
            valid = table is None or (
                isinstance(table, dict) and all(map(_are_names, [[*table], *table.values()]))
            )
            require(valid, f"run.{name}", table, f"a table such as {{'mean': ['{example}']}}")


def _are_names(names: Any) -> bool:
    return isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)


@gin.configurable("sweep")
@dataclass
class Sweep:
    """Every case, at every point of the grid and of its own 'grid', with every seed.

    A case is a table of bindings; its 'base' replaces the base config. Lists of cases may nest.
    """

    base: str | None = None
    cases: Sequence[Any] = ({},)
    grid: Mapping[str, Sequence[Any]] | None = None
    seeds: Sequence[int] = (0,)
