"""Files of named arrays: our checkpoints and weights, and TensorFlow 1's checkpoints."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from disent_cl.errors import DataError
from disent_cl.stages.record import FORMAT_VERSION

Arrays = dict[str, np.ndarray]
OURS, ESTIMATORS = "weights.npz", "tf_checkpoint"  # In a model folder.


def write(path: Path, arrays: dict[str, Any]) -> None:
    scratch = path.with_suffix(".tmp")
    with scratch.open("wb") as file:
        np.savez(file, format_version=FORMAT_VERSION, **arrays)
        file.flush()
        os.fsync(file.fileno())
    scratch.replace(path)


def read(path: Path, remedy: str) -> Arrays:
    with path.open("rb") as file:
        try:
            arrays = dict(np.load(file))
        except Exception as error:  # Damaged bytes can raise nearly anything.
            raise DataError(f"{path} is damaged. {remedy}") from error
    if arrays.pop("format_version", 1) > FORMAT_VERSION:
        raise DataError(f"{path} was written by a newer disent_cl. Upgrade to read it.")
    return arrays


def read_estimators(folder: Path, remedy: str) -> Arrays:
    """The latest checkpoint in a `tf_checkpoint` folder."""
    import tensorflow as tf

    try:
        reader = tf.train.load_checkpoint(str(folder))
        return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    except Exception as error:  # As above.
        raise DataError(f"{folder} is damaged. {remedy}") from error
