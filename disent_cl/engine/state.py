"""Variables and their values by name, such as 'encoder/0_kernel': the part, then its own order."""

import collections

import keras
import numpy as np

from disent_cl.errors import ConfigError

Variables = dict[str, keras.Variable]
State = dict[str, np.ndarray]


def by_name(task: keras.layers.Layer) -> Variables:
    """A part is an attribute that holds a layer. Keras's own paths differ between processes."""
    parts = {name: part for name, part in vars(task).items() if isinstance(part, keras.Layer)}
    owners = {id(variable): name for name, part in parts.items() for variable in part.variables}
    counts: collections.Counter[str] = collections.Counter()
    named = {}
    for variable in task.variables:
        part = owners.get(id(variable), "task")
        named[f"{part}/{counts[part]}_{variable.name}"] = variable
        counts[part] += 1
    return named


def of_optimizer(part: str, optimizer: keras.optimizers.Optimizer) -> Variables:
    """Keras's name for a slot is its weight's path and then its kind. This keeps the kind."""
    return {
        f"{part}/{index}_{variable.name.rpartition('_')[2]}": variable
        for index, variable in enumerate(optimizer.variables)
    }


def values(variables: Variables) -> State:
    return {name: np.array(variable.numpy()) for name, variable in variables.items()}


def fits(variables: Variables, saved: State) -> bool:
    shapes = {name: tuple(variable.shape) for name, variable in variables.items()}
    return shapes == {name: value.shape for name, value in saved.items()}


def restore(variables: Variables, saved: State) -> None:
    if "arr_0" in saved and len(saved) == len(variables):  # Format version 1 has only the order.
        saved = {name: saved[f"arr_{index}"] for index, name in enumerate(variables)}
    if not fits(variables, saved):
        raise ConfigError(
            "The saved weights do not fit the model, whose code must have changed since. "
            "Restore it, or choose another folder."
        )
    for name, variable in variables.items():
        variable.assign(saved[name])
