"""The folders of a sweep's runs and steps: where their work already is, or else by its identity.

Runs that train alike share a folder. Steps of one name that differ get a suffix.
"""

import ast
import collections
import dataclasses
import functools
import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from disent_cl.data import catalog
from disent_cl.errors import UserError
from disent_cl.stages import identity, ownership
from disent_cl.stages.identity import DATASET, FIT, Identity
from disent_cl.stages.kinds import TRAIN
from disent_cl.stages.record import Record
from disent_cl.study.checks import Run

SEED = "model.random_seed"


class Study:
    """A sweep's folder as it is now; None for one that is yet to be named."""

    def __init__(self, root: Path | None) -> None:
        self._root = root
        self._record = functools.cache(self._read)
        self._images = functools.cache(_images_digest)

    def place(self, runs: Sequence[Run]) -> list[str]:
        """Gives each run's folder, and renames its steps where that is needed."""
        names: list[str] = []
        sharing: dict[str, list[Run]] = collections.defaultdict(list)
        for run in runs:
            names.append(self._run_folder(run, taken=sharing.keys()))
            sharing[names[-1]].append(run)
        for name, some in sharing.items():
            self._name_steps(name, some)
        return names

    def _run_folder(self, run: Run, taken: Collection[str]) -> str:
        """The project may have moved since, or 0.3.0 have named the folder."""
        training = run.identities[0]
        label = training.settings.get("model.name", "''")
        label = training.settings["model.model"] if label == "''" else label
        name = f"{re.sub(r'[^A-Za-z0-9_]', '', str(label))[:40]}-{training.digest}"
        if self._record(f"{name}/model"):
            return name

        def misfit(folder: str) -> tuple[int, bool]:
            steps = zip(run.steps, run.identities, strict=True)
            changes = (self._changes(f"{folder}/{step.folder}", work) for step, work in steps)
            return sum(map(len, changes)), folder in taken

        same = [
            folder
            for folder, settings in self._trained[training.settings[SEED]]
            if all(training.settings.get(key, value) == value for key, value in settings.items())
            and not self._changes(f"{folder}/model", training)
        ]
        return same[0] if len(same) == 1 else min(same, key=misfit, default=name)

    @functools.cached_property
    def _trained(self) -> dict[str | None, list[tuple[str, dict[str, str]]]]:
        """By seed, each run's folder and the settings that rule it out at a glance."""
        found = collections.defaultdict(list)
        for folder in sorted(self._root.glob("*/")) if self._root else ():
            if record := self._record(f"{folder.name}/model"):
                settings = record.identity.settings
                plain = {k: v for k, v in settings.items() if v and k not in (DATASET, FIT)}
                found[settings.get(SEED)].append((folder.name, plain))
        return found

    def _name_steps(self, name: str, runs: Sequence[Run]) -> None:
        lineages = [_lineages(run) for run in runs]
        variants = collections.defaultdict(set)
        for run, lineage in zip(runs, lineages, strict=True):
            for step, (*inputs, digest) in zip(run.steps, lineage, strict=True):
                variants[step.folder, *inputs].add(digest)
        for run, lineage in zip(runs, lineages, strict=True):
            renamed: dict[str | None, str] = {}
            for index, (step, work) in enumerate(zip(run.steps, run.identities, strict=True)):
                if step.kind == TRAIN:
                    continue
                folder, source = PurePosixPath(step.folder), renamed.get(step.source)
                if source:
                    folder = folder.parent.with_name(PurePosixPath(source).name) / folder.name
                alone = len(variants[step.folder, *lineage[index][:-1]]) == 1
                suffix = self._suffix(f"{name}/{folder}", run, work, alone)
                renamed[step.folder] = f"{folder}{suffix}"
                run.steps[index] = dataclasses.replace(
                    step, folder=renamed[step.folder], source=source or step.source
                )

    def _suffix(self, folder: str, run: Run, work: Identity, alone: bool) -> str:
        suffix = f"-{work.digest[:8]}"
        if self._exists(folder + suffix):
            return suffix
        if alone and not run.own_read_by(work).keys() - {DATASET}:
            return ""  # What differs was edited, not swept, so a rerun names it.
        record = self._record(folder)
        if record is None or (alone and record.identity.revision < work.revision):
            return "" if alone else suffix
        return suffix if self._changes(folder, work) else ""

    def _changes(self, folder: str, work: Identity) -> set[str]:
        """The settings, not the inputs or the code, in which the folder differs, if it exists."""
        record = self._record(folder)
        if record is None:
            return set()
        before = record.identity
        changes = work.changes_since(before).keys() & {
            *work.settings,
            *before.settings,
            identity.START,
        }
        if record.keeps_fit and FIT not in work.chosen:
            changes.discard(FIT)
        if DATASET in changes and identity.is_own_data(work.settings[DATASET]):
            images = self._images(work.settings[DATASET], before.settings.get(FIT))
            if DATASET not in work.with_inputs({identity.IMAGES: images}).changes_since(before):
                changes.discard(DATASET)
        return changes

    def _exists(self, folder: str) -> bool:
        root = self._root
        return root is not None and any(
            (root / f"{folder}{end}").exists() for end in ("", ".partial")
        )

    def _read(self, folder: str) -> Record | None:
        if self._root is None:
            return None
        finished, unfinished = self._root / folder, self._root / f"{folder}.partial"
        return ownership.record_if_whole(finished) or ownership.record_if_whole(unfinished)


def _lineages(run: Run) -> list[tuple[str, ...]]:
    """For each step, the digests of the steps after training that lead to it, and its own."""
    lineages: dict[str | None, tuple[str, ...]] = {}
    for step, work in zip(run.steps, run.identities, strict=True):
        own = "" if step.kind == TRAIN else work.digest
        lineages[step.folder] = (*lineages.get(step.source, ()), own)
    return list(lineages.values())


def _images_digest(name: str, fit: str) -> str:
    try:
        return catalog.load_dataset(ast.literal_eval(name), ast.literal_eval(fit)).digest
    except UserError:
        return ""
