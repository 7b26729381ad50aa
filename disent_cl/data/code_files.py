"""The files that `disent_cl encode` writes. Each kind carries the names of its images."""

import contextlib
import csv
import os
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

FORMAT_VERSION = 1
SUFFIXES = (".npz", ".npy", ".csv")
# In an .npy file this follows the codes, and the names follow it. NumPy reads only the codes.
NAMES_FOLLOW = f"disent_cl files, format version {FORMAT_VERSION}\n".encode()


def as_text_cell(text: object) -> object:
    """Keeps a spreadsheet from running text as a formula."""
    risky = isinstance(text, str) and text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if risky else text


def write_codes(path: Path, files: Sequence[str] | None, chunks: Iterable[np.ndarray]) -> None:
    """Replaces an old file only once the new one is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.partial")
    try:
        if path.suffix.lower() == ".csv":
            _write_csv(scratch, files, (row for chunk in chunks for row in chunk))
        else:
            codes, names = np.concatenate(list(chunks)), np.array(files or [], str)
            with scratch.open("wb") as binary:
                if path.suffix.lower() == ".npy":
                    np.save(binary, codes)
                    binary.write(NAMES_FOLLOW)
                    np.save(binary, names)
                else:
                    named: dict[str, Any] = {"files": names} if files else {}
                    np.savez(binary, codes=codes, format_version=FORMAT_VERSION, **named)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _write_csv(path: Path, files: Sequence[str] | None, rows: Iterable[np.ndarray]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as text:
        writer = csv.writer(text)
        for index, row in enumerate(rows):
            if index == 0:
                titles = (f"code_{number}" for number in range(len(row)))
                writer.writerow(["file" if files else "index", *titles])
            writer.writerow([as_text_cell(files[index]) if files else index, *row])


def files_of_npy(path: Path) -> list[str] | None:
    """The names after the codes: none for an array of images, and None if it is not our file."""
    if path.suffix.lower() != ".npy":
        return None
    with contextlib.suppress(ValueError, EOFError), path.open("rb") as file:
        codes = np.lib.format.open_memmap(path, "r")
        file.seek(codes.offset + codes.nbytes)
        if file.read(len(NAMES_FOLLOW)) == NAMES_FOLLOW:
            return np.load(file).tolist()
    return None


def is_ours(path: Path) -> bool:
    """Whether `disent_cl encode` wrote the file, and nobody has added to it."""
    if not os.access(path, os.R_OK) or not path.is_file():
        return False
    if path.suffix.lower() == ".csv":
        with path.open("rb") as file:
            return bool(re.fullmatch(rb"(file|index)(,code_\d+)+\s*", file.readline(2**22)))
    if path.suffix.lower() == ".npz" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return set(archive.namelist()) - {"files.npy"} == {"codes.npy", "format_version.npy"}
    return files_of_npy(path) is not None
