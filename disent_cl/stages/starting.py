"""Starting from weights that exist: another model's, or those of a shorter run of this one."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from disent_cl import console
from disent_cl.errors import ConfigError, UserError, require
from disent_cl.methods.base import Method
from disent_cl.stages import common, weights
from disent_cl.stages.journal import CURVES
from disent_cl.stages.training_run import SNAPSHOTS, Run, snapshot_folder


def source(model: Any, init_from: Any) -> Path:
    """The file or folder of weights that `model.init_from` names."""
    wanted = "a model's folder, in quotes"
    require(isinstance(init_from, str | os.PathLike), "model.init_from", init_from, wanted)
    folder = common.input_folder(Path(init_from).expanduser(), "train", "model.init_from")
    if (folder / weights.OURS).exists():
        return folder / weights.OURS
    if (folder / weights.ESTIMATORS).exists():
        if isinstance(model, Method):
            raise other_kind(folder / weights.ESTIMATORS)
        return folder / weights.ESTIMATORS
    raise ConfigError(
        f"model.init_from={init_from!r} holds no weights, which disent_cl 0.3 did not keep. "
        "Train that model again."
    )


def other_kind(source: Path) -> ConfigError:
    return ConfigError(
        f"model.init_from names another kind of model in {source.parent}: dlib's Estimator and our "
        "trainer share no weights. Name one of the same kind."
    )


def misfit(source: Path) -> ConfigError:
    return ConfigError(
        f"The model in {source.parent} has layers of other shapes, so model.init_from cannot take "
        "its weights. Bind the networks as its results/gin/train.gin does."
    )


def recorded(model: Path, name: str) -> dict[str, Any]:
    """A model's 'results' or 'provenance'."""
    return _read_json(model / f"results/json/train_{name}.json")


def _obstacle(method: Method | None) -> str | None:
    """Why a finished run is not the beginning of a longer one."""
    if method is None:
        return "the noise of dlib's Estimator depends on the run's length"
    return None if method.can_continue else "its schedule depends on the run's length"


def continue_finished(run: Run, method: Method | None) -> None:
    """Takes up the run that the output folder holds, if it differs only in length or snapshots."""
    previous = run.output.previous
    if previous is None or run.journal.rows:
        return
    try:
        _take_up(run, method, previous)
    except UserError:
        if not run.output.overwrite:
            raise


def _take_up(run: Run, method: Method | None, previous: Path) -> None:
    results = recorded(previous, "results")
    done = int(results["global_step"])
    passed = [step for step in run.snapshot_steps if step < done]
    missed = [step for step in passed if not snapshot_folder(previous, step).exists()]
    reason = _obstacle(method)
    if done > run.steps:
        reason = f"it is past step {run.steps}"
    elif missed:
        reason = f"it kept no snapshot at step {missed[0]}"
    elif not reason and not (previous / weights.OURS).exists():
        reason = "it holds no weights of our trainer, which disent_cl 0.3 did not keep"
    remedy = "Choose another folder, or add --overwrite to train from the start."
    if reason:
        raise ConfigError(
            f"{run.output.name} finished at step {done} and cannot continue: {reason}. {remedy}"
        )
    state, curves = weights.read(previous / weights.OURS, remedy), _read_json(previous / CURVES)
    if (previous / SNAPSHOTS).exists():
        shutil.copytree(previous / SNAPSHOTS, run.output.fresh(SNAPSHOTS))
    run.journal.take_up(curves["rows"], results["elapsed_time"], state)
    console.say(f"Continuing {run.output.name} from step {done}")


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text())
    except (FileNotFoundError, ValueError) as error:
        raise UserError(
            f"{path} is missing or damaged. Restore it, or train that model again with --overwrite."
        ) from error
