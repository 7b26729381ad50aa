"""From a sweep file to its runs, and to the jobs that take them."""

import ast
import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from disent_cl import console
from disent_cl.errors import ConfigError, MissingDataError, UserError, require
from disent_cl.metrics import headlines
from disent_cl.stages import config, gin_names
from disent_cl.stages.gin_files import Reader
from disent_cl.stages.study_configurables import Sweep
from disent_cl.study import runner
from disent_cl.study.checks import Checker, Run
from disent_cl.study.placement import Study

MOST_RUNS = 100_000


@dataclass(kw_only=True)
class Point(Run):
    number: int  # Its place in the sweep, repeats included, so that it is known without a check.
    checker: Checker  # Shared by the sweep's points.
    name: str = ""  # Its folder, once it is placed.

    def describe(self) -> str:
        return ", ".join(
            f"{key}={value}" for key, value in self.own.items() if not key.startswith("run.")
        )

    @contextlib.contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise ConfigError(f"Run {self.number} ({self.describe()}): {error.line}") from error


def read_points(files: Sequence[str], bindings: Sequence[str] = ()) -> list[Point]:
    reader = Reader()
    with config.applied(config.read(files, bindings, reader)):
        sweep = Sweep()
    require(_is_list(sweep.seeds), "sweep.seeds", sweep.seeds, "a list, such as [0, 1, 2]")
    require(_is_list(sweep.cases), "sweep.cases", sweep.cases, "a list of tables of bindings")
    points: list[Point] = []
    checker = Checker(reader)
    for case in _flatten(sweep.cases):
        base, grid = case.pop("base", sweep.base), _grid(sweep.grid) | _grid(case.pop("grid", None))
        is_file = base is None or isinstance(base, str)
        require(is_file, "sweep.base", base, "a gin file, such as 'byol.gin'")
        shared = config.read([base, *files] if base else files, bindings, reader)
        for own in _own_bindings(case, {"model.random_seed": sweep.seeds} | grid):
            lines = (f"{key} = {value}" for key, value in own.items())
            points.append(
                Point(shared.with_bindings(*lines), own, number=len(points), checker=checker)
            )
            if len(points) > MOST_RUNS:
                raise ConfigError(
                    f"The sweep has more than {MOST_RUNS} runs. Make its grid smaller."
                )
    return points


def _own_bindings(case: dict[str, Any], grid: dict[str, Any]) -> Iterator[dict[str, str]]:
    """The case at each point of the axes that it does not bind itself. Seeds vary fastest."""
    axes = sorted((key for key in grid if key not in case), key="model.random_seed".__eq__)
    for values in itertools.product(*(grid[axis] for axis in axes)):
        bindings = case | dict(zip(axes, values, strict=True))
        yield {key: _spell(key, value) for key, value in bindings.items()}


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


def check_points(points: list[Point]) -> None:
    """Refuses the first bad config, and drops the points that repeat all of an earlier one."""
    unique: dict[Any, Point] = {}
    unread = {key for point in points for key in point.own if gin_names.owner(key) != "run"}
    for point in console.progress("Checking configs", points, unit=" runs"):
        with point.named_in_errors():
            point.checker.check_configs(point)
        work = zip(point.steps, point.identities, strict=True)
        unique.setdefault(tuple((step.folder, each.digest) for step, each in work), point)
        for each in point.identities if unread else ():
            unread -= point.own_read_by(each).keys()
    for key in sorted(unread):
        console.say(f"warning: no step of any run reads {key}, so its values give the same run.")
    points[:] = unique.values()


def check_data(points: Sequence[Point], missing_ok: bool = False) -> None:
    """`missing_ok` is for data that only a cluster's nodes may have."""
    allowed = [MissingDataError] if missing_ok else []
    for point in points:
        with point.named_in_errors(), contextlib.suppress(*allowed):
            point.checker.check_data(point)


def place(points: Sequence[Point], root: Path | None) -> None:
    for point, name in zip(points, Study(root).place(points), strict=True):
        point.name = name


def requests(points: Sequence[Point]) -> dict[str, dict[str, Any]]:
    """By run folder, what `runner.run_request` takes: the steps of all the points placed in it."""
    folders: dict[str, dict[str, Any]] = {}
    for point in points:
        for step, work in zip(point.steps, point.identities, strict=True):
            folders.setdefault(point.name, {}).setdefault(step.folder, (step, work.code))
    return {
        name: runner.request_for(*zip(*steps.values(), strict=True))
        for name, steps in folders.items()
    }


def listing(points: Sequence[Point], root: Path | None) -> str:
    rows = [["Run", "Folder", "Steps done", "Settings"]]
    for point in points:
        done = sum(
            root is not None and (root / point.name / step.folder).exists() for step in point.steps
        )
        rows.append([str(point.number), point.name, f"{done}/{len(point.steps)}", point.describe()])
    models = len({point.name for point in points})
    shared = f" of {models} trained model{'s' * (models > 1)}" if models < len(points) else ""
    return f"{headlines.text_table(rows)}\n{len(points)} runs{shared}; every config is valid."
