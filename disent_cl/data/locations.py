"""Where source files are looked for, and where derived files are kept."""

import os
from pathlib import Path

from disent_cl.errors import MissingDataError


def _user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "disent_cl"


def data_folders() -> list[Path]:
    """The first takes downloads. Without the variable, dlib reads the current folder."""
    chosen = os.environ.get("DISENTANGLEMENT_LIB_DATA")
    return (
        [Path(chosen).expanduser().absolute()] if chosen else [_user_cache() / "data", Path.cwd()]
    )


def cache_folder() -> Path:
    """Everything in here can be deleted; it is built again when needed."""
    if chosen := os.environ.get("DISENT_CL_CACHE"):
        return Path(chosen).expanduser().absolute()
    if os.environ.get("DISENTANGLEMENT_LIB_DATA") and os.access(data_folders()[0], os.W_OK):
        return data_folders()[0] / "disent_cl_cache"
    return _user_cache() / "cache"


def find(*alternatives: str) -> Path | None:
    paths = (folder / name for folder in data_folders() for name in alternatives)
    return next((path for path in paths if path.exists()), None)


def need(dataset: str, *alternatives: str) -> Path:
    path = find(*alternatives)
    if path is None:
        raise MissingDataError(
            f"{dataset} needs {data_folders()[0] / alternatives[0]}, which is missing. Run "
            f"`disent_cl data {dataset}`, or set DISENTANGLEMENT_LIB_DATA to where it is."
        )
    return path
