"""Many optimisation steps a call, on either back end."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import keras
import numpy as np

from disent_cl.engine import device, state
from disent_cl.engine.device import Tensor

Batch = dict[str, Any]
Compiled = Callable[[Batch, Batch], Tensor]  # Of the batches, and of the resident arrays.
Taken = tuple[int, ...]  # The places of the updates that a step takes.


@dataclass(frozen=True)
class Update:
    """One step of `optimizer` on `variables`, down the gradient of `loss`."""

    loss: Callable[[Batch], Tensor]
    variables: Sequence[keras.Variable]
    optimizer: keras.optimizers.Optimizer
    name: str = "loss"  # Its curve's.
    steps: range = range(sys.maxsize)  # Those that take it.


class Task(keras.layers.Layer):
    """A model with its losses. All randomness arrives in the batch, so a step is repeatable."""

    def updates(self) -> Sequence[Update]:
        """What a step does, in order. Each sees the weights that the one before left."""
        raise NotImplementedError

    def after_update(self) -> None:
        """Runs once a step, after the last update."""

    def predict(self, batch: Batch) -> Tensor:
        raise NotImplementedError


class Trainer:
    """Trains a built task. `resident` arrays stay on the device and join every batch."""

    def __init__(
        self, task: Task, resident: Batch | None = None, whole_loop: bool | None = None
    ) -> None:
        self.task, self.updates = task, task.updates()
        self.variables = state.by_name(task)
        for index, update in enumerate(self.updates):
            if not update.optimizer.built:  # Updates may share one.
                update.optimizer.build(update.variables)
                self.variables |= state.of_optimizer(f"optimizer{index}", update.optimizer)
        self.resident = keras.tree.map_structure(keras.ops.convert_to_tensor, resident or {})
        # XLA compiles the loop over steps on a GPU; on a CPU that is several times slower.
        self.whole_loop = device.gpu_bytes() > 0 if whole_loop is None else whole_loop
        build = _on_jax if keras.backend.backend() == "jax" else _on_tensorflow
        compile_training, self._predict = build(self)
        self._training = cache(compile_training)

    def taken_at(self, step: int) -> Taken:
        return tuple(index for index, update in enumerate(self.updates) if step in update.steps)

    def train(self, batches: Batch, step: int = 0) -> np.ndarray:
        """Takes one step per row of arrays [steps, ...], and gives the losses [steps, updates].

        Each takes the updates that `step` does.
        """
        return self._over_steps(self._training(self.taken_at(step)), batches)

    def predict(self, batches: Batch) -> np.ndarray:
        return self._over_steps(self._predict, batches)

    def apply(self, index: int, is_last: bool, gradients: list[Tensor]) -> None:
        update = self.updates[index]
        update.optimizer.apply(gradients, update.variables)
        if is_last:
            self.task.after_update()

    def _over_steps(self, function: Compiled, batches: Batch) -> np.ndarray:
        if self.whole_loop:
            return np.asarray(function(batches, self.resident))
        rows = zip(*batches.values(), strict=True)
        return np.stack([function(dict(zip(batches, r, strict=True)), self.resident) for r in rows])


def _on_tensorflow(trainer: Trainer) -> tuple[Callable[[Taken], Compiled], Compiled]:
    import tensorflow as tf

    apply = device.fused(trainer.apply)

    def train(taken: Taken, batch: Batch) -> Tensor:
        losses = []
        for index in taken:
            update = trainer.updates[index]
            with tf.GradientTape() as tape:
                losses.append(update.loss(batch))
            weights = [variable.value for variable in update.variables]
            gradients = tape.gradient(losses[-1], weights, unconnected_gradients="zero")
            apply(index, index == taken[-1], gradients)
        return tf.stack(losses)

    def compile_step(step: Callable[[Batch], Tensor]) -> Compiled:
        def one(batch: Batch, resident: Batch) -> Tensor:
            with device.fusing(not trainer.whole_loop):
                return step(batch | resident)

        def many(batches: Batch, resident: Batch) -> Tensor:
            return tf.map_fn(
                lambda batch: one(batch, resident),
                batches,
                fn_output_signature=tf.float32,
                parallel_iterations=1,
            )

        whole = trainer.whole_loop
        return tf.function(many if whole else one, jit_compile=whole, autograph=False)

    return lambda taken: compile_step(partial(train, taken)), compile_step(trainer.task.predict)


def _on_jax(trainer: Trainer) -> tuple[Callable[[Taken], Compiled], Compiled]:
    import jax

    variables = list(trainer.variables.values())

    def run(values: list[Tensor], function: Callable[[], Tensor], changes: Any = ()) -> Any:
        with keras.StatelessScope([*zip(variables, values, strict=True), *changes]) as scope:
            result = function()
        return result, [scope.get_current_value(variable) for variable in variables]

    def differentiate(update: Update, values: list[Tensor], batch: Batch) -> Any:
        def loss_of(weights: list[Tensor]) -> Any:
            changes = zip(update.variables, weights, strict=True)
            return run(values, lambda: update.loss(batch), changes)

        weights, _ = run(values, lambda: [variable.value for variable in update.variables])
        return jax.value_and_grad(loss_of, has_aux=True)(weights)

    def train(taken: Taken, values: list[Tensor], batch: Batch) -> tuple[list[Tensor], Tensor]:
        losses = []
        for index in taken:
            (loss, values), gradients = differentiate(trainer.updates[index], values, batch)
            _, values = run(values, partial(trainer.apply, index, index == taken[-1], gradients))
            losses.append(loss)
        return values, jax.numpy.stack(losses)

    def predict(values: list[Tensor], batch: Batch) -> tuple[list[Tensor], Tensor]:
        return values, run(values, lambda: trainer.task.predict(batch))[0]

    def compile_step(step: Callable[..., Any]) -> Compiled:
        @jax.jit
        def compiled(values: list[Tensor], batches: Batch, resident: Batch) -> Any:
            if trainer.whole_loop:
                return jax.lax.scan(lambda v, batch: step(v, batch | resident), values, batches)
            return step(values, batches | resident)

        def call(batches: Batch, resident: Batch) -> Tensor:
            values, result = compiled([v.value for v in variables], batches, resident)
            for variable, value in zip(variables, values, strict=True):
                variable.assign(value)
            return result

        return call

    return lambda taken: compile_step(partial(train, taken)), compile_step(predict)
