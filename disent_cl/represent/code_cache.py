"""Encodes each image of a data set at most once.

Metrics get a copy of the data whose observations are image ids, and a `CodeTable` as their
representation function. They draw the same random numbers as they would with images.
"""

import contextlib
import copy
import itertools
import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from disent_cl import locks
from disent_cl.data.datasets import as_image_data
from disent_cl.data.encoding import Encode
from disent_cl.data.locations import cache_folder
from disent_cl.errors import ConfigError
from disent_cl.represent.code_table import CODES, FORMAT_VERSION, INDEX, CodeTable, writing

BUDGET, DEFAULT_BUDGET_GB = "DISENT_CL_CODE_CACHE_GB", "8"


@contextlib.contextmanager
def looked_up(data: Any, encode: Encode, key: str | None = None) -> Iterator[tuple[Any, Encode]]:
    """The data and the function to score with. `encode` must be deterministic.

    With a `key` that identifies it, later processes reuse the codes.
    """
    if not as_image_data(data).has_ids:
        yield data, encode
        return
    by_id = copy.copy(data)
    by_id.observations = np.asarray
    root = cache_folder() / "codes"
    with contextlib.ExitStack() as stack:
        stack.callback(_trim, root, budget_bytes())
        with writing():
            root.mkdir(parents=True, exist_ok=True)
            folder = root / f"{FORMAT_VERSION}-{data.digest}-{key}"
            if key and stack.enter_context(_claim(folder)):
                folder.mkdir(exist_ok=True)
                os.utime(folder)
            else:
                folder = stack.enter_context(_private_copy(folder))
        yield by_id, CodeTable(data, encode, folder)


def budget_bytes() -> float:
    text = os.environ.get(BUDGET) or DEFAULT_BUDGET_GB
    try:
        gigabytes = float(text)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes >= 0:
        raise ConfigError(f"{BUDGET}={text!r} is not valid. Set it to a number, such as 8 or 0.5.")
    return gigabytes * 1e9


@contextlib.contextmanager
def _private_copy(table: Path) -> Iterator[Path]:
    """A folder for this use only, which starts with what another process has put in `table`."""
    with contextlib.ExitStack() as stack:
        folders = (table.with_name(f"private-{number}") for number in itertools.count())
        folder = next(folder for folder in folders if stack.enter_context(_claim(folder)))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        shutil.rmtree(folder, ignore_errors=True)  # A killed process may have left it.
        folder.mkdir()
        with contextlib.suppress(FileNotFoundError):
            for name in INDEX, CODES:
                shutil.copyfile(table / name, folder / name)
        yield folder


@contextlib.contextmanager
def _claim(folder: Path) -> Iterator[bool]:
    """Whether this process got the folder to itself."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locks.held(Path(f"{folder}.lock"), folder, wait=False))
        except locks.Busy:
            yield False
        else:
            yield True


def _trim(root: Path, room: float) -> None:
    """Deletes the tables that were used longest ago, until the rest fit in `room` bytes."""
    tables = []
    for codes in root.glob(f"*/{CODES}"):
        with contextlib.suppress(FileNotFoundError):  # Another process trims too.
            tables.append((codes.parent.stat().st_mtime, codes.stat().st_size, codes.parent))
    for _, size, folder in sorted(tables, reverse=True):
        room -= size
        if room < 0:
            with writing(), _claim(folder) as unused:
                if unused:
                    shutil.rmtree(folder, ignore_errors=True)
