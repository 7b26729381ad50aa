"""Finds the finished folders under a run or a study, ours and stock dlib's."""

import collections
import functools
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from disent_cl.stages import identity, record
from disent_cl.stages.failures import FAILURES, read_failures
from disent_cl.stages.identity import Identity
from disent_cl.stages.kinds import KINDS

STAGES = tuple(reversed(KINDS))  # A stage's results hold those of its input too.
INSIDE = ("results", "tfhub", "tf_checkpoint", "tensorboard", "artifacts")
SNAPSHOT = "snapshot"


class Finished:
    """A stage's folder. Its aggregate has the stages that led to it as well."""

    def __init__(self, folder: Path, stage: str) -> None:
        self.folder, self.stage = folder, stage
        self.aggregate: dict[str, Any] = dict(json.loads(_aggregate(folder, stage).read_bytes()))
        self._sections: dict[str, dict[str, Any]] = collections.defaultdict(dict)
        for key, value in self.aggregate.items():
            section, _, name = key.partition(".")
            self._sections[section][name] = value

    def config(self, stage: str) -> dict[str, str]:
        return self._sections[f"{stage}_config"]

    def results(self, stage: str) -> dict[str, Any]:
        return self._sections[f"{stage}_results"]

    def provenance(self, stage: str) -> dict[str, Any]:
        """Empty for stock dlib."""
        return self._sections[f"{stage}_provenance"]

    def setting(self, stage: str, key: str) -> str:
        return word(self.config(stage).get(key, ""))

    def identity(self, stage: str) -> Identity:
        made = self.provenance(stage)
        settings = identity.recorded_settings(self.config(stage))
        chosen = made.get("chosen", "").split()
        if made.get(SNAPSHOT) is not None:
            settings[SNAPSHOT] = str(made[SNAPSHOT])
            chosen.append(SNAPSHOT)
        code = {key[len("code.") :]: made[key] for key in made if key.startswith("code.")}
        inputs = {identity.START: made.get("init_from", ""), identity.FACTORS: made.get("factors")}
        known_code = code if "revision" in made else None
        return Identity(stage, made.get("revision", 1), settings, chosen, (), known_code, inputs)


def word(value: Any) -> str:
    """A gin value without its quotes, or a reference without its marks and scope."""
    text = str(value)
    if text.startswith("@"):
        return re.split(r"[/.]", text.strip("@()"))[-1]
    return text[1:-1] if text[:1] in "'\"" and len(text) > 1 else text


def find(root: Path, problems: list[str]) -> Iterator[Finished]:
    """Adds to `problems` what failed, is unfinished, or is left out."""
    read_input = functools.lru_cache(maxsize=256)(_read)
    for folder, stage in _walk(root, problems):
        where, found = os.path.relpath(folder, root), _read(folder, stage)
        if found is None:
            problems.append(f"{where} has a damaged result file, and is left out.")
            continue
        if "model_scores" in found.results(stage):  # dlib_udr's, which is of no single model.
            continue
        record.refuse_newer(folder, found.provenance(stage).get("format_version", 0))
        if _input_was_replaced(found, read_input):
            problems.append(f"{where} is left out: its input has been replaced since. Redo it.")
        else:
            yield found


def _walk(root: Path, problems: list[str]) -> Iterator[tuple[Path, str]]:
    for parent, children, files in os.walk(root):
        folder = Path(parent)
        for step, cause in read_failures(folder).items() if FAILURES in files else ():
            problems.append(f"{os.path.relpath(folder, root)} ({step}) failed: {cause}")
        unfinished = sorted(child for child in children if child.endswith(".partial"))
        problems += [f"{os.path.relpath(folder / c, root)} is unfinished." for c in unfinished]
        stages = (s for s in STAGES if "results" in children and _aggregate(folder, s).exists())
        stage = next(stages, None)
        skipped = (*unfinished, *(INSIDE if stage else ()))
        children[:] = sorted(c for c in children if c not in skipped and c[0] != ".")
        if stage:
            yield folder, stage


def _aggregate(folder: Path, stage: str) -> Path:
    return folder / f"results/aggregate/{stage}.json"


def _read(folder: Path, stage: str) -> Finished | None:
    try:
        return Finished(folder, stage)
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return None


def _input_was_replaced(found: Finished, read: Callable[[Path, str], Finished | None]) -> bool:
    """Results whose input was only deleted, or is elsewhere, still stand."""
    stage = KINDS[found.stage].source
    usual = record.usual_source(found.folder, found.stage)
    relative = found.provenance(found.stage).get("input_folder", usual)
    made_from = stage and found.results(stage).get("uuid")
    if not (stage and relative and made_from):
        return False
    folder = Path(os.path.normpath(found.folder / relative))
    source = read(folder, stage)
    if source is None:  # A snapshot goes when its model is trained anew.
        return folder.parent.name == "snapshots" and read(folder.parent.parent, stage) is not None
    return source.results(stage).get("uuid") != made_from or _input_was_replaced(source, read)
