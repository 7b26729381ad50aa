"""The steps that take one config through all stages, into dlib_reproduce's folders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from disent_cl.errors import ConfigError, require
from disent_cl.stages import config
from disent_cl.stages.gin_files import Config, Reader
from disent_cl.stages.kinds import EVALUATE, POSTPROCESS, REASON, TRAIN, Kind
from disent_cl.stages.study_configurables import PAPER_EVALUATIONS, Stages

SHELVES = {POSTPROCESS: "postprocess", EVALUATE: "metrics", REASON: "reasoning"}
UNTRAINED = ("model.name = 'untrained'", "model.training_steps = 0")
NOT_FOR_UNTRAINED = {"model.snapshot_steps": (), "model.init_from": None}


@dataclass(frozen=True)
class Step:
    kind: Kind
    folder: str  # Relative to the run's folder, like `source`.
    source: str | None
    config: Config


def plan(run: Config, reader: Reader) -> list[Step]:
    """The steps of `run`, which is bound now, in an order in which they can be taken."""
    stages = Stages()
    for kind in SHELVES:
        if config.bound(kind.chooser) is not None:
            raise ConfigError(
                f"{kind.chooser} would apply to every step of the run. Name its file in "
                "run.evaluations or run.reasoning, as in {'mean': ['med']}."
            )
    evaluations = PAPER_EVALUATIONS if stages.evaluations is None else stages.evaluations
    elsewhere = [f"dataset.name = {stages.score_dataset!r}"] if stages.score_dataset else []

    def step(kind: Kind, entry: str, parent: str, source: str) -> Step:
        """The entry's files come first, so that the run's config can change their settings."""
        parts = entry.split("+")
        files = [p if p.endswith(".gin") else f"{SHELVES[kind]}/{p}.gin" for p in parts]
        name = "+".join(Path(file).stem for file in files)
        both = run.after(reader.read(files, beside=run.files))
        named = both.with_bindings(*elsewhere, f"{kind.gin_name}.name = {name!r}")
        return Step(kind, f"{parent}/{name}", source, named)

    def scoring(model: str, prefix: str, reasoning: Mapping[str, Sequence[str]]) -> list[Step]:
        steps = []
        for entry in dict.fromkeys([*evaluations, *reasoning]):
            made = step(POSTPROCESS, entry, f"{prefix}postprocessed", model)
            steps.append(made)
            for kind, table in (EVALUATE, evaluations), (REASON, reasoning):
                parent = f"{prefix}{SHELVES[kind]}/{Path(made.folder).name}"
                steps += [step(kind, name, parent, made.folder) for name in table.get(entry, [])]
        return steps

    steps = [Step(TRAIN, "model", None, run), *scoring("model", "", stages.reasoning or {})]
    for count in sorted(set(config.value("model.snapshot_steps") or ())):
        steps += scoring(f"model/snapshots/step{count}", f"snapshots/step{count}/", {})
    if stages.untrained_baseline:
        resets = [f"{key} = {off}" for key, off in NOT_FOR_UNTRAINED.items() if config.bound(key)]
        steps.append(Step(TRAIN, "untrained/model", None, run.with_bindings(*UNTRAINED, *resets)))
        steps += scoring("untrained/model", "untrained/", {})
    folders = [step.folder for step in steps]
    repeated = next((folder for folder in folders if folders.count(folder) > 1), None)
    require(not repeated, "run.evaluations", repeated, "files with different names, each once")
    return steps
