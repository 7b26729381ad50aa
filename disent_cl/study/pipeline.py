"""One config through all stages, into the folders that dlib_reproduce would write."""

import importlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gin

import disent_cl
from disent_cl import console
from disent_cl.errors import ConfigError, require
from disent_cl.stages import common, config, evaluate, output
from disent_cl.stages.study_configurables import PAPER_EVALUATIONS, Stages


@dataclass(frozen=True)
class Kind:
    module: str  # dlib's, whose function has the module's name.
    gin_name: str
    chooser: str  # The setting that says what the stage computes.


TRAIN = Kind("methods.unsupervised.train", "model", "model")
POSTPROCESS = Kind("postprocessing.postprocess", "postprocess", "postprocess_fn")
EVALUATE = Kind("evaluation.evaluate", "evaluation", "evaluation_fn")
REASON = Kind("evaluation.abstract_reasoning.reason", "abstract_reasoning", "model")


@dataclass(frozen=True)
class Step:
    """The stage's own files come first, so that the run's config can change their settings."""

    kind: Kind
    folder: str
    source: str | None
    files: tuple[str, ...]
    bindings: tuple[str, ...]

    def check(self) -> None:
        """Refuses a bad config without doing any work."""
        from disent_cl.data import catalog

        checks = importlib.import_module(f"disent_cl.stages.{self.kind.module.rpartition('.')[2]}")
        importlib.import_module(f"disentanglement_lib.{self.kind.module}")
        with config.configured(self.files, self.bindings):
            checks.check(**gin.get_bindings(self.kind.gin_name))
            name = config.bound("dataset.name", "auto")
            if name != "auto" or self.kind == TRAIN:
                catalog.check_name(name)

    def check_data(self, data: Any) -> None:
        """Refuses a metric or a puzzle that the data cannot serve."""
        with config.configured(self.files, self.bindings):
            if self.kind == EVALUATE:
                evaluate.check_data(gin.get_bindings("evaluation")["evaluation_fn"], data)
            elif self.kind == REASON:
                importlib.import_module(
                    "disentanglement_lib.evaluation.abstract_reasoning.pgm_data"
                ).get_pgm_dataset()

    def run(self, root: Path, overwrite: bool) -> None:
        """Does nothing if the folder already holds this work."""
        folders = (
            [root / self.folder]
            if self.source is None
            else [root / self.source, root / self.folder]
        )
        with output.keeping_finished():
            common.run_with_gin(self.kind.module, self.files, self.bindings, *folders, overwrite)


def plan(files: Sequence[str], bindings: Sequence[str]) -> list[Step]:
    with config.configured(files, bindings):
        return plan_bound(files, bindings)


def plan_bound(files: Sequence[str], bindings: Sequence[str]) -> list[Step]:
    """The steps of the config that is bound now, in the order in which they can run."""
    stages = Stages()
    for kind in POSTPROCESS, EVALUATE, REASON:
        if config.bound(f"{kind.gin_name}.{kind.chooser}") is not None:
            raise ConfigError(
                f"{kind.gin_name}.{kind.chooser} would apply to every step of the run. Name its "
                "file in run.evaluations or run.reasoning, as in {'mean': ['med']}."
            )
    evaluations = PAPER_EVALUATIONS if stages.evaluations is None else stages.evaluations
    elsewhere = [f"dataset.name = {stages.score_dataset!r}"] if stages.score_dataset else []

    def step(kind: Kind, shelf: str, entry: str, parent: str, source: str) -> Step:
        own = [
            part if part.endswith(".gin") else f"{shelf}/{part}.gin" for part in entry.split("+")
        ]
        name = "+".join(Path(file).stem for file in own)
        named = (*bindings, *elsewhere, f"{kind.gin_name}.name = {name!r}")
        return Step(kind, f"{parent}/{name}", source, (*own, *files), named)

    def steps(prefix: str, changes: list[str], reasoning: Any) -> list[Step]:
        model = f"{prefix}model"
        result = [Step(TRAIN, model, None, tuple(files), (*bindings, *changes))]
        for entry in dict.fromkeys([*evaluations, *reasoning]):
            made = step(POSTPROCESS, "postprocess", entry, f"{prefix}postprocessed", model)
            result.append(made)
            for kind, shelf, table in (
                (EVALUATE, "metrics", evaluations),
                (REASON, "reasoning", reasoning),
            ):
                parent = f"{prefix}{shelf}/{Path(made.folder).name}"
                result += [
                    step(kind, shelf, name, parent, made.folder) for name in table.get(entry, [])
                ]
        return result

    result = steps("", [], stages.reasoning or {})
    if stages.untrained_baseline:
        result += steps("untrained/", ["model.training_steps = 0", "model.name = 'untrained'"], {})
    folders = [step.folder for step in result]
    repeated = next((folder for folder in folders if folders.count(folder) > 1), None)
    require(not repeated, "run.evaluations", repeated, "files with different names, each once")
    return result


def run_all(
    files: Sequence[str], bindings: Sequence[str], root: Path | None, overwrite: bool
) -> Path:
    steps = plan(files, bindings)
    for step in steps:
        step.check()
    with config.configured(files, bindings):
        stages = Stages()
        data = disent_cl.load_dataset(stages.score_dataset or config.bound("dataset.name"))
    if stages.evaluations is None and not data.num_factors:
        console.say("The data has no factors, so only the unsupervised scores are computed.")
        steps = plan(files, [*bindings, "run.evaluations = {'mean': ['unsupervised']}"])
    for step in steps:
        step.check_data(data)
    if root is None:
        root = Path("output", re.sub(r"\.gin$", "", os.path.basename(files[-1])))
        console.say(f"No --output_dir was given; using {root}")
    for number, step in enumerate(steps, 1):
        console.say(f"\n[{number}/{len(steps)}] {step.folder}")
        step.run(root, overwrite)
    return root
