"""What WReN and the Transformer share: panels in, six logits out."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from disent_cl.engine.device import Tensor
from disent_cl.engine.layers import Linear
from disent_cl.engine.trainer import Batch, Task, Update


class Scorer(keras.layers.Layer):
    def logits(self, codes: Tensor, noise: Batch | None) -> Tensor:
        """[batch, 14, width] -> [batch, 6]. Without `noise` there is no dropout."""
        raise NotImplementedError

    def draw_noise(self, steps: int, batch_size: int, rng: np.random.Generator) -> Batch:
        raise NotImplementedError


class ReasoningTask(Task):
    def __init__(self, scorer: Scorer, optimizer: keras.optimizers.Optimizer) -> None:
        super().__init__()
        self.scorer, self.optimizer, self.built = scorer, optimizer, True

    def updates(self) -> list[Update]:
        return [Update(self.loss, self.scorer.trainable_variables, self.optimizer)]

    def loss(self, batch: Batch) -> Tensor:
        chances = ops.log_softmax(self.scorer.logits(_codes(batch), batch))
        return -ops.mean(ops.sum(ops.one_hot(batch["answer"], chances.shape[1]) * chances, axis=1))

    def predict(self, batch: Batch) -> Tensor:
        return self.scorer.logits(_codes(batch), None)


def _codes(batch: Batch) -> Tensor:
    if "codes" in batch:
        return batch["codes"]
    return ops.sum(ops.take(batch["table"], batch["rows"], axis=0), axis=2)


def dense_stack(
    inputs: int, widths: Sequence[int], initializer: str, **options: Any
) -> list[Linear]:
    return [
        Linear(before, width, keras.initializers.get(initializer), **options)
        for before, width in zip([inputs, *widths], widths, strict=False)
    ]


def dropout_mask(shape: tuple[int, ...], keep: float, rng: np.random.Generator) -> np.ndarray:
    return (rng.random(shape, np.float32) < keep) / np.float32(keep)
