"""stage.json: what a folder was made from, and which of its files we wrote."""

import dataclasses
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from disent_cl.data.decoding import UNRECORDED_FIT
from disent_cl.errors import UserError
from disent_cl.stages import gin_names, kinds
from disent_cl.stages.identity import FACTORS, FIT, Identity, recorded_settings

FORMAT_VERSION = 2
RECORD = "stage.json"


class DamagedRecord(UserError):
    """The folder's stage.json cannot be read."""


@dataclass(frozen=True)
class Record:
    identity: Identity
    folder: str | None  # Where it was written, which tells how far the project has moved.
    source: str | None  # The input folder, relative to this one.
    files: Sequence[str] | None  # None where they were not listed.
    keeps_fit: bool  # It goes on with its dataset.fit unless the config binds one.
    format_version: int = FORMAT_VERSION

    def write(self, folder: Path) -> None:
        write_json(folder / RECORD, {"stage": self.identity.stage} | dataclasses.asdict(self))


def read_record(folder: Path) -> Record | None:
    if not (folder / RECORD).is_file():
        return None
    try:
        saved = json.loads((folder / RECORD).read_bytes())
        refuse_newer(folder, saved["format_version"])
        if saved["format_version"] == 1:
            return _from_version_1(saved, folder)
        fields = {key: saved[key] for key in ("folder", "source", "files", "keeps_fit")}
        return Record(Identity(**saved["identity"]), **fields)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedRecord(
            f"{folder / RECORD} is damaged. Restore it, or add --overwrite to the command that "
            "wrote this folder to make it again."
        ) from error


def refuse_newer(folder: Path, format_version: int) -> None:
    if format_version > FORMAT_VERSION:
        raise UserError(f"{folder} was written by a newer disent_cl. Upgrade to read it.")


def _from_version_1(saved: dict[str, Any], folder: Path) -> Record:
    """It has the values that gin handed out, and only the names of all that was bound."""
    stage = saved["stage"]
    bound = recorded_settings(dict.fromkeys(saved["bound"], ""))
    settings = recorded_settings(saved["used"]) | {FIT: repr(UNRECORDED_FIT)}
    unscoped = {key: key.rpartition("/")[2] for key in settings}
    inputs = {name: digest or None for name, digest in saved["inputs"].items()}
    if stage in (kinds.POSTPROCESS.name, kinds.PICTURES):
        inputs[FACTORS] = None  # Tables are read better now, and these do not depend on that.
    identity = Identity(
        stage,
        revision=1,
        settings=dict.fromkeys(bound) | settings,
        chosen=[key for key in settings if key in bound or unscoped[key] in bound],
        configurables=[
            "/".join([*name.split("/")[:-1], gin_names.bare(name)])
            for name in saved["configurables"]
        ],
        code=None,
        inputs=inputs,
    )
    return Record(identity, None, usual_source(folder, stage), None, True, format_version=1)


def usual_source(folder: Path, stage: str) -> str | None:
    """Where a run's layout has the input of a folder that does not record it."""
    if stage == kinds.POSTPROCESS.name and folder.parent.name == "postprocessed":
        return "../../model"
    scored = stage in (kinds.EVALUATE.name, kinds.REASON.name)
    if scored and folder.parent.parent.name in ("metrics", "reasoning"):
        return f"../../../postprocessed/{folder.parent.name}"
    return None


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, json.dumps(value, indent=1))


def write_text(path: Path, text: str) -> None:
    """Whole or not at all."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        scratch.write_text(text, "utf-8", errors="backslashreplace", newline="")
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
