"""Fitted postprocessing: a chain of array operations, to apply, store and add to a module."""

import operator
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from disent_cl.errors import DataError, UserError

if TYPE_CHECKING:
    from disent_cl.compat.saved_graph import SavedGraph

FORMAT_VERSION = 1
NORMALIZE = "normalize"  # Divides each row by its length plus the array.
# The other kinds of operation, each with its arithmetic and its name in a graph.
BINARY = {
    "subtract": (operator.sub, "Sub"),
    "multiply": (operator.mul, "Mul"),
    "project": (operator.matmul, "MatMul"),
}


class Operation(NamedTuple):
    kind: str
    array: np.ndarray


def _operation(kind: str, values: Any) -> Operation:
    """In float32, a matrix product would round a row by its place among the others."""
    array = np.asarray(values, np.float32)
    return Operation(kind, array.astype(np.float64) if kind == "project" else array)


@dataclass(frozen=True)
class Chain:
    operations: tuple[Operation, ...] = ()

    @classmethod
    def of(cls, **arrays: Any) -> "Chain":
        """Operations by kind, in the order given."""
        return cls(tuple(_operation(kind, values) for kind, values in arrays.items()))

    def then(self, other: "Chain") -> "Chain":
        return Chain(self.operations + other.operations)

    def apply(self, codes: np.ndarray) -> np.ndarray:
        return self._compute(codes, np.linalg.norm).astype(codes.dtype, copy=False)

    def __call__(self, mean: Any, logvar: Any) -> Any:
        """As dlib's `transform_fn`, on tensors: a user's postprocessing may build on ours."""
        import tensorflow as tf

        return self._compute(mean, tf.norm)

    def _compute(self, codes: Any, norm: Callable[..., Any]) -> Any:
        for kind, array in self.operations:
            if kind == NORMALIZE:
                codes = codes / (norm(codes, axis=1, keepdims=True) + array)
            else:
                codes = BINARY[kind][0](codes, array)
        return codes

    def add_to(self, graph: "SavedGraph", codes: str) -> str:
        """Appends the operations to the tensor `codes`, and gives the resulting tensor."""
        for kind, array in self.operations:
            operand = graph.constant(array.astype(np.float32))
            if kind == NORMALIZE:
                squares, axis = graph.add("Square", codes), graph.constant(np.array([1], np.int32))
                length = graph.add("Sqrt", graph.add("Sum", squares, axis, keep_dims=True))
                codes = graph.add("RealDiv", codes, graph.add("AddV2", length, operand))
            else:
                codes = graph.add(BINARY[kind][1], codes, operand)
        return codes

    def save(self, file: Path) -> None:
        kinds = np.array([kind for kind, _ in self.operations], str)
        arrays = (array.astype(np.float32) for _, array in self.operations)
        np.savez(file, *arrays, kinds=kinds, format_version=FORMAT_VERSION)

    @classmethod
    def load(cls, file: Path) -> "Chain":
        try:
            with file.open("rb") as stream:
                stored = dict(np.load(stream))
            if stored["format_version"] <= FORMAT_VERSION:
                kinds = enumerate(stored["kinds"].tolist())
                return cls(tuple(_operation(kind, stored[f"arr_{i}"]) for i, kind in kinds))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise DataError(f"{file} is damaged. Copy it again, or postprocess again.") from error
        raise UserError(f"{file} was written by a newer disent_cl. Upgrade to read it.")
