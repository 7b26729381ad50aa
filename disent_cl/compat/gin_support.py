"""Lets gin 0.5 take dlib's keywords and find the installed configs."""

import functools
import importlib.util
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import gin

RENAMED = {"blacklist": "denylist", "whitelist": "allowlist"}


@functools.cache
def accept_old_keywords() -> None:
    def renaming(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **{RENAMED.get(key, key): v for key, v in kwargs.items()})

        return call

    for name in ("configurable", "external_configurable", "register"):
        setattr(gin, name, renaming(getattr(gin, name)))


def original_error(error: BaseException) -> BaseException:
    """To add to its text, gin raises an error again as a subclass, without an OSError's fields."""
    kind, before = type(error), error.__context__
    if before and kind.__base__ is type(before) and kind.__name__ == type(before).__name__:
        return original_error(before)
    return error


def package_folder(name: str) -> Path:
    spec = importlib.machinery.PathFinder.find_spec(name) or importlib.util.find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent


def installed_configs() -> Path:
    return package_folder("disent_cl_configs")


def open_config(path: str) -> IO[str]:
    return open(path, encoding="utf-8-sig")


def find_installed_configs() -> None:
    gin.add_config_file_search_path(str(installed_configs()))
    gin.add_config_file_search_path(str(package_folder("disentanglement_lib") / "config"))
    # gin's reader stumbles over a byte-order mark, and its public call only adds a later one.
    gin.config._FILE_READERS.insert(0, (open_config, os.path.isfile))
    # Its package reader logs an error for each place on the search path that lacks a file.
    logging.getLogger().addFilter(lambda record: "Path not found" not in str(record.msg))
