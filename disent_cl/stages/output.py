"""An output folder appears whole or not at all.

Work goes to OUTPUT.partial, which takes the place of OUTPUT once it is complete. Its record holds
the work's identity, so that it is resumed or reused only for the same work.
"""

import contextlib
import functools
import importlib.metadata
import json
import os
import platform
import shutil
from pathlib import Path
from typing import Any

from disent_cl import console, locks
from disent_cl.errors import ConfigError, DataError
from disent_cl.stages import identity, kinds, ownership
from disent_cl.stages.identity import Identity
from disent_cl.stages.record import FORMAT_VERSION, RECORD, Record, read_record, write_json

PACKAGES = ("disent_cl", "disentanglement-lib", "tensorflow", "keras", "numpy", "scikit-learn")
IN_PROGRESS = ".in_progress"
CHECKPOINT = "checkpoint.npz"


class Output:
    """A context that gives the folder to work in, and publishes it on success."""

    def __init__(self, path: Any, overwrite: bool, stage: str, source: Path | None = None) -> None:
        if path is None:
            raise ConfigError("There is no folder to write to. Add --output_dir.")
        self.name, self.path = os.fspath(path), Path(path).resolve()
        self.overwrite, self.stage, self.source = overwrite, stage, source
        self.work = self.path.with_name(self.path.name + ".partial")
        self.inputs: dict[str, str] = {}  # Digests of what the stage reads.
        self.keeps_fit = False
        self.previous: Path | None = None  # The finished model, if only its length differs.
        for kept, what in (source, "the input"), (Path.cwd(), "the current folder"):
            if kept and kept.resolve().is_relative_to(self.path):
                raise ConfigError(f"Writing to {path} would replace {what}. Choose another folder.")
        if source:
            self.inputs[identity.INPUT] = _uuids(source)
        self._source = os.path.relpath(source.resolve(), self.path) if source else None
        self._replaced = self.path.with_name(f".{self.path.name}.replaced")
        self._lock = contextlib.ExitStack()
        self._check_ownership()

    def __enter__(self) -> "Output":
        with contextlib.ExitStack() as stack:
            lock = self.path.with_name(f".{self.path.name}.lock")
            stack.enter_context(locks.held(lock, self.name, wait=False))
            self._finish_publishing()
            self._check_finished()
            self._prepare_work()
            self._lock = stack.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self._lock:
            try:
                if error is None:
                    self._publish()
            finally:
                if not (self.work / RECORD).exists():
                    shutil.rmtree(self.work, ignore_errors=True)

    def is_done(self) -> bool:
        """Whether the folder holds this very work."""
        record = ownership.record_if_whole(self.path)
        return record is not None and not self._changes_since(record)

    def fresh(self, name: str) -> Path:
        """A path in the work folder, cleared of what a killed run left there."""
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def keep(self, files: list[str] | None = None) -> None:
        """Marks the work so far as worth resuming."""
        Record(self._identity(), str(self.path), self._source, files, self.keeps_fit).write(
            self.work
        )

    def write_results(self, values: dict[str, Any], **provenance: Any) -> None:
        """dlib's results folder, with the input's results and this stage's provenance."""
        from disentanglement_lib.utils import results

        folder, work = self.fresh("results"), self._identity()
        if self.source:
            results.copydir(str(self.source / "results"), str(folder))
            provenance["input_folder"] = self._source
        if factors := work.inputs.get(identity.FACTORS):
            provenance["factors"] = factors
        if start := work.inputs.get(identity.START):
            provenance["init_from"] = start
        provenance |= {f"code.{name}": digest for name, digest in (work.code or {}).items()}
        provenance |= {f"version.{name}": importlib.metadata.version(name) for name in PACKAGES}
        provenance |= {
            "version.python": platform.python_version(),
            "revision": work.revision,
            "chosen": " ".join(k for k in work.chosen if k != identity.FIT or not self.keeps_fit),
            "format_version": FORMAT_VERSION,
        }
        write_json(folder / "json" / f"{self.stage}_provenance.json", provenance)
        results.update_result_directory(str(folder), self.stage, values)

    @functools.cached_property
    def _at_start(self) -> Identity:
        return identity.identity(self.stage)

    def _identity(self, record: Record | None = None) -> Identity:
        called = record.identity.configurables if record else ()
        return self._at_start.with_called(called).with_inputs(self.inputs)

    def _changes_since(self, record: Record) -> dict[str, str]:
        if record.identity.stage != self.stage:
            return {"stage": f"it is from the stage '{record.identity.stage}'"}
        return self._identity(record).changes_since(record.identity)

    def _is_outdated(self, record: Record, changes: dict[str, str]) -> bool:
        """Whether this is what the folder was meant to hold, so that nothing is lost with it."""
        kind = kinds.KINDS.get(self.stage)
        other_work = {"stage", identity.DATASET, identity.IMAGES, kind and kind.chooser}
        if record.source != self._source:
            other_work.add(identity.INPUT)
        if kind == kinds.TRAIN or changes.keys() & other_work:
            return False
        if record.identity.revision < self._at_start.revision:
            return True
        ours = {identity.INPUT}
        if record.format_version == 1:  # We read tables better, and our configs bind new settings.
            added = self._identity(record).settings.keys() - record.identity.settings.keys()
            ours |= {identity.FACTORS, *added}
        return changes.keys() <= ours

    def _check_ownership(self) -> None:
        if self.path.is_file():
            raise ConfigError(f"{self.name} is a file. Choose a folder.")
        if not self.path.exists() or not any(self.path.iterdir()):
            return
        stage = ownership.stage_of(self.path)
        if stage is None:
            raise ConfigError(f"{self.name} holds files that no run wrote. Choose another folder.")
        if stage != self.stage:
            raise ConfigError(
                f"{self.name} is from the stage '{stage}', which '{self.stage}' never replaces. "
                "Choose another folder."
            )

    def _check_finished(self) -> None:
        self._check_ownership()
        if not self.path.exists() or not any(self.path.iterdir()):
            return
        record = self._record(self.path)
        changes = self._changes_since(record) if record else {}
        if self.stage == kinds.TRAIN.name and changes:
            if changes.keys() <= set(kinds.TRAIN.module.EXTENDABLE):
                self.previous = self.path
                return
            changes = {k: v for k, v in changes.items() if k not in kinds.TRAIN.module.EXTENDABLE}
        if record and changes and self._is_outdated(record, changes):
            console.say(f"Redoing {self.name}: {_first(changes)}.")
        elif not self.overwrite:
            state = f"was made differently: {_first(changes)}" if changes else "already exists"
            raise ConfigError(f"{self.name} {state}. Choose another folder, or add --overwrite.")

    def _prepare_work(self) -> None:
        record = self._record(self.work)
        changes = self._changes_since(record) if record else {}
        if record and not changes:
            console.say(f"Resuming from {self.name}.partial")
            return
        if record and not (self.overwrite or self._is_outdated(record, changes)):
            raise ConfigError(
                f"Cannot resume the unfinished run in {self.name}.partial: {_first(changes)}. "
                "Restore the config, choose another folder, or add --overwrite to start again."
            )
        is_ours = record or (self.work / IN_PROGRESS).exists()
        if self.work.exists() and not is_ours and (self.work.is_file() or any(self.work.iterdir())):
            raise ConfigError(f"{self.work} is in the way. Move it, or choose another folder.")
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir()
        (self.work / IN_PROGRESS).touch()

    def _record(self, folder: Path) -> Record | None:
        return ownership.record_if_whole(folder) if self.overwrite else read_record(folder)

    def _publish(self) -> None:
        self.keep([name for name in ownership.files_in(self.work) if name != IN_PROGRESS])
        (self.work / IN_PROGRESS).unlink(missing_ok=True)
        if self.path.exists():
            self.path.rename(self._replaced)
        self.work.rename(self.path)
        self._finish_publishing()
        (self.path / CHECKPOINT).unlink(missing_ok=True)

    def _finish_publishing(self) -> None:
        """Also for a run that was killed between the two renames, or after them."""
        if self._replaced.exists() and self.path.exists():
            ownership.dissolve(self._replaced, self.path)
        elif self._replaced.exists():
            self._replaced.rename(self.path)


def _first(changes: dict[str, str]) -> str:
    """Another fit gives other images too, but it is the cause."""
    return changes.get(identity.FIT) or next(iter(changes.values()))


def _uuids(folder: Path) -> str:
    """dlib gives each result a new one, so they tell this folder from one that replaces it."""
    uuids = []
    for file in sorted((folder / "results/json").glob("*_results.json")):
        try:
            uuids.append(json.loads(file.read_bytes()).get("uuid", ""))
        except ValueError as error:
            raise DataError(
                f"{file} is damaged. Restore it, or delete {folder} and make it again."
            ) from error
    return " ".join(uuids)
