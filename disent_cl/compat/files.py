"""The parts of `tf.gfile` with which dlib writes results, for a process without TensorFlow."""

import functools
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any


def _served_by(plain: Callable[..., Any], name: str) -> Callable[..., Any]:
    """The real one takes URLs, and raises the errors that a script with TensorFlow catches."""

    def call(path: Any, *args: Any, **kwargs: Any) -> Any:
        if "tensorflow" in sys.modules or "://" in str(path):
            real = importlib.import_module("tensorflow.compat.v1").gfile
            return getattr(real, name)(path, *args, **kwargs)
        return plain(path, *args, **kwargs)

    return call


def _open(path: Any, mode: str = "r") -> Any:
    return open(path, mode, encoding=None if "b" in mode else "utf-8")


GFile = _served_by(_open, "GFile")
IsDirectory = _served_by(os.path.isdir, "IsDirectory")
ListDirectory = _served_by(os.listdir, "ListDirectory")
MakeDirs = _served_by(functools.partial(os.makedirs, exist_ok=True), "MakeDirs")
