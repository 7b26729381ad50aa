"""Gives the remedy to a script that uses a name of TensorFlow 1 on plain `tensorflow`."""

import importlib
from types import ModuleType
from typing import Any

CONTRIB = "tensorflow.contrib"


def remedy(name: str) -> str | None:
    """For a missing name such as 'tensorflow.train.Saver', if TensorFlow 1 had it."""
    parts = name.split(".")[1:]
    if parts[0] == "compat" or any(part.startswith("_") for part in parts):
        return None
    if parts[0] == "contrib":
        return (
            f"TensorFlow 2 has no {CONTRIB}, and disent_cl restores only `from {CONTRIB} import "
            "tpu`. Use tensorflow.compat.v1 (for layers, its `layers` or `keras`), or tf_slim."
        )
    holder: Any = importlib.import_module("tensorflow.compat.v1")
    for part in parts:
        if (holder := vars(holder).get(part)) is None:
            return None
        if not isinstance(holder, ModuleType):
            break
    return (
        f"{name} is a name of TensorFlow 1. Write `import tensorflow.compat.v1 as tf` in place of "
        "`import tensorflow as tf`, and likewise `from tensorflow.compat.v1 import ...`."
    )


def explain_in(module: ModuleType, public_name: str) -> None:
    """The error stays an AttributeError, so `hasattr` and `getattr` work as before."""

    def missing(attribute: str) -> Any:
        message = f"module {public_name!r} has no attribute {attribute!r}"
        advice = remedy(f"{public_name}.{attribute}")
        raise AttributeError(f"{message}. {advice}" if advice else message)

    vars(module).setdefault("__getattr__", missing)


def explain_in_tensorflow(tensorflow: ModuleType) -> None:
    explain_in(tensorflow, "tensorflow")
    for name, child in list(vars(tensorflow).items()):
        if type(child) is ModuleType and child.__name__ == f"tensorflow._api.v2.{name}":
            explain_in(child, f"tensorflow.{name}")
