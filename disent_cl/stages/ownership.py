"""Which folders and files we may replace: only those that a stage wrote."""

import contextlib
import fnmatch
import os
from pathlib import Path

from disent_cl.stages import kinds
from disent_cl.stages.record import RECORD, DamagedRecord, Record, read_record

DLIB_PICTURES = ("reconstructions", "sampled", "traversals")
# For folders without a list of their files: stock dlib's, those of 0.3.0, and damaged ones.
USUAL_FILES = (
    *(RECORD, "curves.json", "checkpoint.npz", "weights.npz", "steps.npz", "probe.npz"),
    *("reconstructions.jpg", "visualizations/weak/animation.gif"),
    *("results/gin/*.gin", "results/json/*.json", "results/aggregate/*.json"),
    *("tfhub/*.pb", "tfhub/variables/variables.*", "tensorboard/events.out.*"),
    *("tf_checkpoint/checkpoint", "tf_checkpoint/*.ckpt*", "tf_checkpoint/*.pbtxt"),
    *("tf_checkpoint/*events.out.*", "artifacts/learning_curves.png", "artifacts/puzzles.png"),
    *("mutual_information.png", "traversals.png", "cooccurrence.png"),
    *("artifacts/mutual_information.png", "artifacts/traversals.png", "artifacts/cooccurrence.png"),
    *("reconstructions/reconstructions.jpg", "sampled/samples.jpg", "traversals/traversals*.jpg"),
    *("animated_traversals/*.gif", "interventional_effects/*.png"),
)


def files_in(folder: Path) -> list[str]:
    """Relative paths. A link is a file, wherever it leads."""
    found = []
    for parent, children, files in os.walk(folder):
        links = [child for child in children if Path(parent, child).is_symlink()]
        found += [Path(parent, name).relative_to(folder).as_posix() for name in files + links]
    return sorted(found)


def record_if_whole(folder: Path) -> Record | None:
    with contextlib.suppress(DamagedRecord):
        return read_record(folder)
    return None


def stage_of(folder: Path) -> str | None:
    """The stage that wrote a folder, if one did."""
    if record := record_if_whole(folder):
        return record.identity.stage
    for stage in reversed(kinds.KINDS):  # A stage's results hold those of its input too.
        if (folder / f"results/gin/{stage}.gin").is_file():
            return stage
    by_dlib = all((folder / name).is_dir() for name in DLIB_PICTURES)
    by_us = (folder / RECORD).is_file() and any(
        (folder / name).is_file() for name in ("mutual_information.png", "reconstructions.jpg")
    )
    return kinds.PICTURES if by_dlib or by_us else None


def dissolve(old: Path, new: Path) -> None:
    """Deletes what a stage wrote in `old`, and moves all else into `new`. It may be repeated."""
    record = record_if_whole(old)
    listed = None if record is None or record.files is None else {*record.files, RECORD}
    for name in sorted(files_in(old), key=lambda name: name == RECORD):
        if name in listed if listed is not None else _is_usual(name):
            (old / name).unlink()
        else:
            _move(old / name, new / name)
    for parent, _, _ in os.walk(old, topdown=False):
        os.rmdir(parent)


def _is_usual(name: str) -> bool:
    parts = name.split("/")
    in_stage = "/".join(parts[2:]) if parts[0] == "snapshots" else name
    return any(fnmatch.fnmatch(in_stage, pattern) for pattern in USUAL_FILES)


def _move(file: Path, target: Path) -> None:
    while os.path.lexists(target):
        target = target.with_name(f"{target.stem}.kept{target.suffix}")
    target.parent.mkdir(parents=True, exist_ok=True)
    file.rename(target)
