"""From a sweep file to its runs, each with a folder name that follows from its config."""

import ast
import hashlib
import inspect
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gin

from disent_cl import console
from disent_cl.errors import ConfigError, UserError, require
from disent_cl.methods.settings import Siamese
from disent_cl.metrics import headlines
from disent_cl.stages import config
from disent_cl.stages.study_configurables import Sweep
from disent_cl.study import pipeline

MOST_RUNS = 100_000
SIAMESE_ONLY = ("byol", "simsiam", "backbone", "augmentation", "optimization")
# The modules of the configurables that training never reads.
AFTER_TRAINING = re.compile(
    r"disentanglement_lib\.(evaluation|postprocessing)\.|disent_cl\.(metrics|reasoning|represent)\."
    r"|disent_cl\.stages\.(\w+_configurables|configurables\.transformed_representation)"
)


@dataclass
class Point:
    files: list[str]
    bindings: list[str]  # The command line's, and then its own.
    own: dict[str, str]
    name: str = ""  # Set by `resolve`, like the steps.
    steps: list[pipeline.Step] = field(default_factory=list)

    def resolve(self) -> None:
        with config.configured(self.files, self.bindings):
            self.steps = pipeline.plan_bound(self.files, self.bindings)
            identity = _training_bindings()
        stage_lists = ("run.evaluations", "run.reasoning")
        identity |= {
            k: v for k, v in self.own.items() if _after_training(k) and k not in stage_lists
        }
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
        label = identity.get("model.name", identity.get("model.model", ""))
        self.name = f"{re.sub(r'[^A-Za-z0-9_]', '', label)[:40]}-{digest}"

    def describe(self) -> str:
        return ", ".join(
            f"{key}={value}" for key, value in self.own.items() if not key.startswith("run.")
        )


def read_points(files: Sequence[str], bindings: Sequence[str] = ()) -> list[Point]:
    with config.configured(files, bindings):
        sweep = Sweep()
    require(_is_list(sweep.seeds), "sweep.seeds", sweep.seeds, "a list, such as [0, 1, 2]")
    require(_is_list(sweep.cases), "sweep.cases", sweep.cases, "a list of tables of bindings")
    points = []
    for case in _flatten(sweep.cases):
        base, grid = case.pop("base", sweep.base), _grid(sweep.grid) | _grid(case.pop("grid", None))
        require(
            base is None or isinstance(base, str),
            "sweep.base",
            base,
            "a gin file, such as 'byol.gin'",
        )
        grid = {
            key: values
            for key, values in ({"model.random_seed": sweep.seeds} | grid).items()
            if key not in case
        }
        grid = dict(sorted(grid.items(), key=lambda axis: axis[0] == "model.random_seed"))
        for values in itertools.product(*grid.values()):
            own = {
                key: _spell(key, value)
                for key, value in (case | dict(zip(grid, values, strict=True))).items()
            }
            lines = [*bindings, *(f"{key} = {value}" for key, value in own.items())]
            points.append(Point([base, *files] if base else list(files), lines, own))
            if len(points) > MOST_RUNS:
                raise ConfigError(
                    f"The sweep has more than {MOST_RUNS} runs. Make its grid smaller."
                )
    return points


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0


def _grid(grid: Any) -> dict[str, Any]:
    valid = grid is None or (isinstance(grid, dict) and all(map(_is_list, grid.values())))
    require(
        valid, "sweep.grid", grid, "a table of lists, such as {'backbone.norm': ['group', 'batch']}"
    )
    return grid or {}


def _flatten(cases: Any) -> Iterator[dict[str, Any]]:
    for case in cases:
        require(isinstance(case, dict | list | tuple), "sweep.cases", case, "tables of bindings")
        yield from [dict(case)] if isinstance(case, dict) else _flatten(case)


def _spell(key: str, value: Any) -> str:
    if isinstance(value, str) and value.startswith(("@", "%", "[@")):
        return value
    try:
        ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        raise ConfigError(
            f"The sweep binds {key} to a reference. Put it in quotes, as in '@vae()'."
        ) from None
    return repr(value)


def _entry(key: str) -> Any:
    """gin's record of a binding's configurable; None for a macro."""
    selector = key.rpartition("/")[2].rpartition(".")[0]
    return gin.config._REGISTRY.get_match(selector) if selector else None


def _after_training(key: str) -> bool:
    entry = _entry(key)
    return key.startswith("reasoner/") or bool(entry and AFTER_TRAINING.match(entry.selector))


def _training_bindings() -> dict[str, str]:
    """What decides the weights. A binding that repeats a default counts as absent."""
    from disent_cl.data.own import absolute_name

    model, bound = gin.get_bindings("model").get("model"), config.explicit_bindings()
    used = {"model", "dataset", *config.used_configurables()}
    if "backbone_encoder" in bound.get("encoder.encoder_fn", ""):
        used.add("backbone")
    identity = {}
    for key, value in bound.items():
        entry, (owner, _, setting) = _entry(key), key.rpartition(".")
        unused = owner not in used and (isinstance(model, Siamese) or owner in SIAMESE_ONLY)
        if entry is None or unused or _after_training(key):
            continue
        parameters = inspect.signature(entry.wrapped).parameters
        default = repr(parameters[setting].default) if setting in parameters else ""
        value = config.canonical(
            re.sub(r"%([\w./]+)", lambda macro: bound.get(macro[1], macro[0]), value)
        )
        if "/" in key or config.canonical(default) != value:
            identity[key] = value
    return identity | {"dataset.name": absolute_name(str(config.bound("dataset.name")))}


def check_points(points: list[Point]) -> None:
    """Names the points, drops repeats, and refuses the first bad config."""
    checked = set()
    unique: dict[str, Point] = {}
    for number, point in enumerate(console.progress("Checking configs", points, unit=" runs")):
        try:
            point.resolve()
            later = tuple((key, value) for key, value in point.own.items() if _after_training(key))
            for step in point.steps:
                if step.kind == pipeline.TRAIN or (step.files, later) not in checked:
                    step.check()
                    checked.add((step.files, later))
        except UserError as error:
            raise ConfigError(f"Run {number} ({point.describe()}): {error.line}") from error
        unique.setdefault(point.name, point)
    points[:] = unique.values()


def listing(points: Sequence[Point], root: Path | None) -> str:
    rows = [["Run", "Folder", "Steps done", "Settings"]]
    for number, point in enumerate(points):
        done = sum(
            root is not None and (root / point.name / step.folder).exists() for step in point.steps
        )
        rows.append([str(number), point.name, f"{done}/{len(point.steps)}", point.describe()])
    return f"{headlines.text_table(rows)}\n{len(points)} runs; every config is valid."


def requests(points: Sequence[Point], folder: Path, overwrite: bool) -> list[dict[str, Any]]:
    """For `runner.run_request`: one for each run folder, which is its 'root'."""
    return [
        {
            "root": str(folder.resolve() / point.name),
            "files": point.files,
            "bindings": point.bindings,
            "overwrite": overwrite,
        }
        for point in points
    ]
