"""Where source files are looked for, and where derived files are kept."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path

from disent_cl.errors import DataError, MissingDataError

DATA_VARIABLE = "DISENTANGLEMENT_LIB_DATA"
CACHE_VARIABLE = "DISENT_CL_CACHE"


def _user_cache() -> Path | None:
    """None for a user without a home folder."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return folder / "disent_cl" if folder.is_absolute() else None


def _chosen(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(os.path.expanduser(value)).absolute() if value else None


def data_folders() -> list[Path]:
    """The first takes downloads. Without the variable, dlib reads the current folder."""
    if chosen := _chosen(DATA_VARIABLE):
        return [chosen]
    user_cache = _user_cache()
    return [user_cache / "data", Path.cwd()] if user_cache else [Path.cwd()]


def cache_folder() -> Path:
    """Everything in here can be deleted; it is built again when needed."""
    if chosen := _chosen(CACHE_VARIABLE):
        return chosen
    if (data := _chosen(DATA_VARIABLE)) and os.access(data, os.W_OK):
        return data / "disent_cl_cache"
    if user_cache := _user_cache():
        return user_cache / "cache"
    raise DataError(
        f"There is no home folder for the cache. Set {CACHE_VARIABLE} to a writable folder."
    )


@contextlib.contextmanager
def storing(what: str, folder: Path, variable: str) -> Iterator[None]:
    """Explains a failure to write in `folder`, which `variable` moves. Other errors pass."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        path = Path(str(error.filename))
        if not (full or path.is_relative_to(folder) or path in folder.parents):
            raise
        raise DataError(
            f"Cannot store {what} in {folder}: {error.strerror}. "
            f"Set {variable} to a writable folder with room."
        ) from error


def find(*alternatives: str) -> Path | None:
    paths = (folder / name for folder in data_folders() for name in alternatives)
    return next(filter(os.path.exists, paths), None)  # Path.exists raises in a closed folder.


def need(dataset: str, *alternatives: str) -> Path:
    path = find(*alternatives)
    if path is None:
        raise MissingDataError(
            f"{dataset} needs {data_folders()[0] / alternatives[0]}, which is missing. Run "
            f"`disent_cl data {dataset}`, or set {DATA_VARIABLE} to where it is."
        )
    return path
