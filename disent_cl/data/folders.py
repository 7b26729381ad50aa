"""Lists a user's folder: its images and its other files, without what we wrote into it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from disent_cl.data import code_files, image_files
from disent_cl.errors import DataError

# What a stage's folder holds, from its first moment on; the last two are also stock dlib's.
STAGE_MARKS = ("stage.json", ".in_progress", "results/gin", "tf_checkpoint")
REPORT_FILES = {"report.html", "results.csv", "tables.tex", "sweep.json"}
SCORE_PICTURES = {"mutual_information.png", "cooccurrence.png", "traversals.png"}
DATA_PICTURES = re.compile(r"(variations_of_factor|samples|animation)\d*\.(png|gif)")


@dataclass
class Listing:
    """Paths relative to the folder, in sorted order."""

    images: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)


def list_folder(folder: Path) -> Listing:
    """Hidden files are skipped, and a folder that links lead to twice is listed once."""
    listing, seen = Listing(), set()
    for parent, children, names in os.walk(folder, followlinks=True):
        prefix = "" if Path(parent) == folder else f"{Path(parent).relative_to(folder).as_posix()}/"
        is_output = bool(prefix) and _is_stage(Path(parent))
        if is_output or os.path.realpath(parent) in seen:
            listing.outputs += [prefix] if is_output else []
            children.clear()
            continue
        seen.add(os.path.realpath(parent))
        children[:] = sorted(c for c in children if c[0] != "." and c != "__MACOSX")
        names = [name for name in names if not name.startswith((".", "~$"))]
        ours = _our_files(Path(parent), names, is_top=not prefix)
        for name in names:
            is_image = os.path.splitext(name)[1].lower() in image_files.SUFFIXES
            kind = (
                listing.outputs if name in ours else listing.images if is_image else listing.others
            )
            kind.append(prefix + name)
    if not listing.images:
        kinds = ", ".join(sorted(image_files.SUFFIXES))
        raise DataError(f"{folder} has no images. Put files of these kinds in it: {kinds}.")
    return Listing(sorted(listing.images), sorted(listing.others), sorted(listing.outputs))


def _is_stage(folder: Path) -> bool:
    return folder.suffix == ".partial" or any((folder / mark).exists() for mark in STAGE_MARKS)


def _our_files(folder: Path, names: list[str], is_top: bool) -> set[str]:
    """Reports, pictures and codes, which commands write beside whatever is there."""
    ours = SCORE_PICTURES.intersection(names)
    if "report.html" in names or "tables.tex" in names:
        ours |= REPORT_FILES
    drawn = {name for name in names if DATA_PICTURES.fullmatch(name)}
    if "variations_of_factor0.png" in drawn or (names == ["samples.png"] and not is_top):
        ours |= drawn
    codes = (name for name in names if name.lower().endswith(code_files.SUFFIXES))
    return ours | {name for name in codes if code_files.is_ours(folder / name)}
