"""Freezes Keras functions, from either back end, into the `tfhub` module that dlib reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras

from disent_cl.engine import device
from disent_cl.engine.device import Tensor


@dataclass(frozen=True)
class Signature:
    function: Callable[[Tensor], dict[str, Tensor]]  # Of one float32 batch.
    input_name: str
    input_shape: Sequence[int]  # Without the batch.


def export(signatures: dict[str, Signature], path: Path) -> None:
    import tensorflow as tf

    from disent_cl.compat import hub

    frozen = {name: _freeze(signature) for name, signature in signatures.items()}

    def module_fn() -> None:
        for name, signature in signatures.items():
            function, shapes = frozen[name]
            shape = [None, *signature.input_shape]
            batch = tf.compat.v1.placeholder(tf.float32, shape, signature.input_name)
            tensors = tf.import_graph_def(
                function.graph.as_graph_def(),
                {function.inputs[0].name: batch},
                [output.name for output in function.outputs],
            )
            outputs = tf.nest.pack_sequence_as(shapes, tensors)
            outputs = {key: tf.ensure_shape(outputs[key], shapes[key]) for key in shapes}
            hub.add_signature(name, {signature.input_name: batch}, outputs)

    hub.ModuleSpec(module_fn).export(str(path))


def _freeze(signature: Signature) -> tuple[Any, dict[str, Any]]:
    """The function with its weights as constants, and its outputs' shapes."""
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    function = signature.function
    if keras.backend.backend() == "jax":
        from jax.experimental import jax2tf

        function = jax2tf.convert(
            function,
            polymorphic_shapes=["batch, ..."],
            with_gradient=False,
            native_serialization_platforms=("cpu", "cuda"),
        )
    batch = tf.TensorSpec([None, *signature.input_shape], tf.float32)
    with device.fusing(keras.backend.backend() == "tensorflow"):
        traced = tf.function(function, autograph=False).get_concrete_function(batch)
    return convert_variables_to_constants_v2(traced), traced.output_shapes
