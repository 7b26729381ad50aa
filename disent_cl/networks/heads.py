"""Projectors and predictors."""

import itertools
from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from disent_cl.engine.device import Tensor
from disent_cl.engine.layers import Chain, Linear
from disent_cl.networks.norms import Norm
from disent_cl.networks.settings import Head


def mlp(inputs: int, head: Head, dtype: str, views: int) -> Chain:
    stack = []
    for index, (before, width) in enumerate(itertools.pairwise([inputs, *head.widths])):
        is_hidden = index < len(head.widths) - 1
        stack.append(Linear(before, width, dtype=dtype))
        if head.batch_norm if is_hidden else head.output_norm:
            stack.append(Norm("batch", views=views, dtype=dtype))
        if is_hidden:
            stack.append(keras.layers.ReLU(dtype=dtype))
    chain = Chain(stack, dtype=dtype)
    chain(np.zeros((1, inputs), np.float32))
    return chain


class Heads(Chain):
    """A head for each run of the inputs, with their outputs side by side."""

    def __init__(self, parts: Sequence[int], head: Head, dtype: str, views: int = 2) -> None:
        super().__init__([mlp(part, head, dtype, views) for part in parts], dtype=dtype)
        self.cuts = tuple(itertools.accumulate(parts[:-1]))

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        runs = ops.split(x, list(self.cuts), axis=1) if self.cuts else [x]
        return ops.concatenate([own(run) for own, run in zip(self.stack, runs, strict=True)], 1)
