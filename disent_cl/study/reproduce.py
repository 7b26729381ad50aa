"""Lets dlib_reproduce run one model of one of our sweeps."""

import dataclasses
import os
from pathlib import Path

from disent_cl.compat.gin_support import installed_configs
from disent_cl.errors import ConfigError, suggest
from disent_cl.study.pipeline import Step


def run_if_ours(
    study: str,
    model_num: int,
    output_directory: str | None,
    model_dir: str | None,
    only_print: bool,
    overwrite: bool,
) -> bool:
    """False leaves the study to dlib, once its name and number are known to be good."""
    from disentanglement_lib.config.reproduce import STUDIES

    from disent_cl.study import runner, sweeps

    if study in STUDIES:
        try:
            STUDIES[study].get_model_config(model_num)
        except IndexError:
            raise ConfigError(f"{study} has no model {model_num}. Lower --model_num.") from None
        return False
    ours = sorted(file.stem for file in (installed_configs() / "sweeps").glob("*.gin"))
    if study not in ours and not study.endswith(".gin"):
        raise ConfigError(
            f"There is no study called {study!r}. {suggest(study, [*STUDIES, *ours])}"
        )
    points = sweeps.read_points([f"sweeps/{study}.gin" if study in ours else study])
    if not 0 <= model_num < len(points):
        raise ConfigError(
            f"{study} has no model {model_num}. Give --model_num from 0 to {len(points) - 1}."
        )
    point = points[model_num]
    point.config = point.config.with_bindings(f"model.model_num = {model_num}")
    point.checker.check_configs(point)
    if not only_print:
        point.checker.check_data(point)
    steps = [_with_model(step, model_dir) for step in point.steps[1:]] if model_dir else point.steps
    print(f"Model {model_num} of {len(points)}:", *point.config.files, sep="\n")
    print(*point.config.bindings, "", "Steps:", *(step.folder for step in steps), sep="\n")
    if not only_print:
        pattern = output_directory or (
            "output" if model_dir else os.path.join("output", "{study}", "{model_num}")
        )
        root = Path(pattern.format(study=Path(study).stem, model_num=model_num))
        runner.run_steps(steps, root, overwrite)
    return True


def _with_model(step: Step, model_dir: str) -> Step:
    """The step reads the given model, or its snapshots, in place of the run's own."""
    first, *rest = (step.source or "").split("/")
    if first != "model":
        return step
    return dataclasses.replace(step, source=os.path.abspath(os.path.join(model_dir, *rest)))
