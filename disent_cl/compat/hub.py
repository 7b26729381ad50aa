"""TensorFlow Hub's first module API, over SavedModels with an empty tag set.

It reads the modules that TensorFlow 1 wrote. What it writes has the weights as constants.
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

SIGNATURES = "disent_cl_signatures"
LOAD_ERRORS = (OSError, ValueError, tf.errors.OpError)


def _as_dict(tensors: Any) -> dict[str, Any]:
    return tensors if isinstance(tensors, dict) else {"default": tensors}


def _node_names(signatures: Any) -> list[str]:
    tensors = [t for s in signatures for t in (*s.inputs.values(), *s.outputs.values())]
    return sorted({tensor.name.partition(":")[0] for tensor in tensors})


def _freeze(session: tf.Session, signatures: Any) -> tf.GraphDef:
    graph_def, names = session.graph.as_graph_def(), _node_names(signatures)
    if not tf.global_variables():
        return tf.graph_util.extract_sub_graph(graph_def, names)
    return tf.graph_util.convert_variables_to_constants(session, graph_def, names)


def add_signature(name: str = "default", inputs: Any = None, outputs: Any = None) -> None:
    signature = tf.saved_model.predict_signature_def(_as_dict(inputs), _as_dict(outputs))
    tf.add_to_collection(SIGNATURES, (name, signature))


class ModuleSpec:
    def __init__(self, module_fn: Callable[..., None], tags_and_args: Any = None, **_: Any) -> None:
        self.module_fn = module_fn
        self.arguments: dict[str, Any] = next(
            (args for tags, args in tags_and_args or [] if not tags), {}
        )

    def export(self, path: str, checkpoint_path: str | None = None, scope: str = "") -> None:
        """The checkpoint names the variables without `scope`."""
        with tf.Graph().as_default(), tf.Session() as session:
            self.module_fn(**self.arguments)
            if variables := {v.op.name.removeprefix(scope): v for v in tf.global_variables()}:
                tf.train.Saver(variables).restore(session, checkpoint_path)
            signatures = dict(tf.get_collection(SIGNATURES))
            frozen = _freeze(session, signatures.values())
        with tf.Graph().as_default(), tf.Session() as session:
            tf.import_graph_def(frozen, name="")
            builder = tf.saved_model.Builder(os.fspath(path))
            builder.add_meta_graph_and_variables(session, [], signatures, clear_devices=True)
            builder.save()


create_module_spec = ModuleSpec


class Module:
    """A stored module. Calling it adds a copy, with frozen weights, to the current graph."""

    def __init__(self, path: str, seed: int | None = None) -> None:
        with tf.Graph().as_default(), tf.Session() as session:
            loaded = tf.saved_model.load(session, [], os.fspath(path), clear_devices=True)
            self.signatures = dict(loaded.signature_def)
            self._graph_def = _freeze(session, self.signatures.values())
        if seed is not None:
            for index, node in enumerate(self._graph_def.node):
                if "seed2" in node.attr:
                    node.attr["seed"].i, node.attr["seed2"].i = seed + 1, index

    def _part(self, signature: str) -> tf.GraphDef:
        return tf.graph_util.extract_sub_graph(
            self._graph_def, _node_names([self.signatures[signature]])
        )

    def is_random(self, signature: str) -> bool:
        return any("seed2" in node.attr for node in self._part(signature).node)

    def placeholders(self, signature: str) -> dict[str, tf.Tensor]:
        return {
            key: tf.placeholder(info.dtype, tf.TensorShape(info.tensor_shape), key)
            for key, info in self.signatures[signature].inputs.items()
        }

    def __call__(self, inputs: Any, signature: str = "default", as_dict: bool = False) -> Any:
        wanted = self.signatures[signature]
        inputs = inputs if isinstance(inputs, dict) else dict.fromkeys(wanted.inputs, inputs)
        feeds = {info.name: tf.cast(inputs[key], info.dtype) for key, info in wanted.inputs.items()}
        names = [info.name for info in wanted.outputs.values()]
        tensors = tf.import_graph_def(self._part(signature), feeds, names, name="module")
        outputs = dict(zip(wanted.outputs, tensors, strict=True))
        return outputs if as_dict else outputs["default"]

    def function(self, signature: str) -> Callable[[dict[str, Any]], dict[str, np.ndarray]]:
        """The signature as a function of arrays."""
        with tf.Graph().as_default() as graph:
            inputs = self.placeholders(signature)
            outputs = self(inputs, signature, as_dict=True)
        session = tf.Session(graph=graph)
        return lambda arrays: session.run(outputs, {inputs[key]: arrays[key] for key in inputs})


@contextlib.contextmanager
def eval_function_for_module(path: str) -> Iterator[Callable[..., Any]]:
    module, functions = Module(path), {}

    def evaluate(inputs: dict[str, Any], signature: str = "default", as_dict: bool = False) -> Any:
        if signature not in functions:
            functions[signature] = module.function(signature)
        outputs = functions[signature](inputs)
        return outputs if as_dict else outputs["default"]

    yield evaluate


def convolute_and_save(
    module_path: str,
    signature: str,
    export_path: str,
    transform_fn: Callable[..., Any],
    transform_checkpoint_path: str | None,
    new_signature: str | None = None,
) -> None:
    """Saves one signature of a module followed by `transform_fn`."""
    module = Module(module_path)

    def module_fn() -> None:
        inputs = module.placeholders(signature)
        outputs = module(inputs, signature, as_dict=True)
        with tf.variable_scope("transform"):
            add_signature(new_signature or signature, inputs, transform_fn(**outputs))

    ModuleSpec(module_fn).export(export_path, transform_checkpoint_path, scope="transform/")
