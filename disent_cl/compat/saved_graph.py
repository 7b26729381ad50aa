"""Reads and extends a module's graph as protocol buffers, which needs no TensorFlow."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, message, message_factory
from tensorboard.compat.proto import graph_pb2, meta_graph_pb2, types_pb2

from disent_cl.compat.relics import copy_tree

FILE = "saved_model.pb"
READ_ERRORS = (OSError, LookupError, message.DecodeError)
TYPES = {"float32": types_pb2.DT_FLOAT, "int32": types_pb2.DT_INT32}


def _saved_model_class() -> Any:
    """TensorBoard has the classes of all TensorFlow's messages but this outermost one."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="saved_model.proto", syntax="proto3")
    fields = file.message_type.add(name="SavedModel").field
    fields.add(name="schema_version", number=1, type=field.TYPE_INT64)
    fields.add(name="meta_graphs", number=2, type=field.TYPE_BYTES, label=field.LABEL_REPEATED)
    return message_factory.GetMessages([file])["SavedModel"]


SavedModel = _saved_model_class()


class SavedGraph:
    """A module's graph for inference, which is the one without tags. Tensors go by name."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        stored = SavedModel.FromString((folder / FILE).read_bytes()).meta_graphs
        graphs = map(meta_graph_pb2.MetaGraphDef.FromString, stored)
        self._meta = {tuple(graph.meta_info_def.tags): graph for graph in graphs}[()]
        self.signatures = self._meta.signature_def
        self._variables = sorted(folder.glob("variables/*"))

    def nodes_behind(self, tensors: Iterable[str]) -> list[Any]:
        """The nodes that the tensors depend on, in the graph's order."""
        nodes = {node.name: node for node in self._meta.graph_def.node}
        waiting, needed = list(tensors), set()
        while waiting:
            name = waiting.pop().lstrip("^").partition(":")[0]
            if name not in needed:
                needed.add(name)
                waiting += nodes[name].input
        return [node for name, node in nodes.items() if name in needed]

    def is_random(self, tensor: str) -> bool:
        return any("seed2" in node.attr for node in self.nodes_behind([tensor]))

    def digest(self, tensor: str) -> str:
        """Of all that decides the tensor's value. Nodes added after it do not count."""
        digest = hashlib.sha256(tensor.encode())
        for part in *self.nodes_behind([tensor]), self._meta.graph_def.library:
            digest.update(part.SerializeToString(deterministic=True))
        for file in self._variables:
            digest.update(file.read_bytes())
        return digest.hexdigest()[:16]

    def add(self, operation: str, *inputs: str, **flags: bool) -> str:
        """Adds an operation on float32 tensors, and gives its output."""
        node = self._add_node(operation)
        node.input.extend(inputs)
        node.attr["T"].type = types_pb2.DT_FLOAT
        for flag, value in flags.items():
            node.attr[flag].b = value
        return f"{node.name}:0"

    def constant(self, array: np.ndarray) -> str:
        node = self._add_node("Const")
        tensor = node.attr["value"].tensor
        tensor.dtype = node.attr["dtype"].type = TYPES[array.dtype.name]
        tensor.tensor_content = array.tobytes()
        for size in array.shape:
            tensor.tensor_shape.dim.add(size=size)
        return f"{node.name}:0"

    def _add_node(self, operation: str) -> Any:
        nodes = self._meta.graph_def.node
        return nodes.add(name=f"added/{operation}_{len(nodes)}", op=operation)

    def add_signature(self, name: str, like: str, codes: str) -> None:
        """It takes the inputs of the signature `like`, and gives `codes` [batch, codes]."""
        signature = self.signatures[name]
        signature.CopyFrom(self.signatures[like])
        signature.outputs.clear()
        output = signature.outputs["default"]
        output.name, output.dtype = codes, types_pb2.DT_FLOAT
        output.tensor_shape.unknown_rank = True  # TensorFlow infers it from the nodes.

    def keep_only(self, *signatures: str) -> None:
        for name in set(self.signatures) - set(signatures):
            del self.signatures[name]
        if not self._variables:  # Restoring a checkpoint needs the nodes of all its variables.
            ends = [(*s.inputs.values(), *s.outputs.values()) for s in self.signatures.values()]
            nodes = self.nodes_behind(info.name for infos in ends for info in infos)
            graph = self._meta.graph_def
            graph.CopyFrom(
                graph_pb2.GraphDef(node=nodes, library=graph.library, versions=graph.versions)
            )

    def save(self, folder: Path) -> None:
        copy_tree(str(self._folder), str(folder))
        saved = SavedModel(schema_version=1, meta_graphs=[self._meta.SerializeToString()])
        (folder / FILE).write_bytes(saved.SerializeToString())
