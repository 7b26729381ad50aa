"""Lets dlib_reproduce run one model of one of our sweeps."""

import dataclasses
import os
from pathlib import Path

from disent_cl.compat.gin_support import installed_configs
from disent_cl.errors import ConfigError, suggest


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

    from disent_cl.study import pipeline, sweeps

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
    steps = pipeline.plan(point.files, [*point.bindings, f"model.model_num = {model_num}"])
    if model_dir:
        moved = {"model": os.path.abspath(model_dir)}
        steps = [
            dataclasses.replace(s, source=moved.get(s.source or "", s.source)) for s in steps[1:]
        ]
    print(
        "\n".join(
            [f"Model {model_num} of {len(points)}:", *point.files, *point.bindings, "", "Steps:"]
        )
    )
    print("\n".join(step.folder for step in steps))
    for step in steps:
        step.check()
    if not only_print:
        pattern = output_directory or (
            "output" if model_dir else os.path.join("output", "{study}", "{model_num}")
        )
        root = Path(pattern.format(study=Path(study).stem, model_num=model_num))
        for step in steps:
            step.run(root, overwrite)
    return True
