"""Many optimisation steps a call, on either back end."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from disent_cl.engine import device
from disent_cl.engine.device import Tensor

Batch = dict[str, Any]


class Task(keras.layers.Layer):
    """A model with its loss. All randomness arrives in the batch, so a step is repeatable."""

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def predict(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def after_update(self) -> None:
        """Runs after each optimiser step."""


class Trainer:
    """Trains a built task. `resident` arrays stay on the device and join every batch."""

    def __init__(
        self,
        task: Task,
        optimizer: keras.optimizers.Optimizer,
        resident: Batch | None = None,
        whole_loop: bool | None = None,
    ) -> None:
        self.task, self.optimizer = task, optimizer
        optimizer.build(task.trainable_variables)
        self.variables = [*task.variables, *optimizer.variables]
        self.resident = keras.tree.map_structure(keras.ops.convert_to_tensor, resident or {})
        # XLA compiles the loop over steps on a GPU; on a CPU that is several times slower.
        self.whole_loop = device.gpu_bytes() > 0 if whole_loop is None else whole_loop
        build = _on_jax if keras.backend.backend() == "jax" else _on_tensorflow
        self._train, self._predict = build(self)

    def train(self, batches: Batch) -> np.ndarray:
        """Takes one step per row of arrays [steps, ...], and gives the losses [steps]."""
        return self._over_steps(self._train, batches)

    def predict(self, batches: Batch) -> np.ndarray:
        return self._over_steps(self._predict, batches)

    def get_state(self) -> list[np.ndarray]:
        return [np.array(variable.numpy()) for variable in self.variables]

    def set_state(self, state: list[np.ndarray]) -> None:
        for variable, value in zip(self.variables, state, strict=True):
            variable.assign(value)

    def update(self, gradients: list[Tensor]) -> None:
        self.optimizer.apply(gradients, self.task.trainable_variables)
        self.task.after_update()

    def _over_steps(self, function: Callable[[Batch, Batch], Tensor], batches: Batch) -> np.ndarray:
        if self.whole_loop:
            return np.asarray(function(batches, self.resident))
        rows = zip(*batches.values(), strict=True)
        return np.stack([function(dict(zip(batches, r, strict=True)), self.resident) for r in rows])


def _on_tensorflow(trainer: Trainer) -> list[Callable[[Batch, Batch], Tensor]]:
    import tensorflow as tf

    task, update = trainer.task, device.fused(trainer.update)

    def train(batch: Batch) -> Tensor:
        with tf.GradientTape() as tape:
            loss = task.loss(batch)
        update(tape.gradient(loss, task.trainable_variables))
        return loss

    def compile_step(step: Callable[[Batch], Tensor]) -> Callable[[Batch, Batch], Tensor]:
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

    return [compile_step(train), compile_step(task.predict)]


def _on_jax(trainer: Trainer) -> list[Callable[[Batch, Batch], Tensor]]:
    import jax

    task, variables = trainer.task, trainer.variables

    def run(state: list[Tensor], function: Callable[[], Tensor], changes: Any = ()) -> Any:
        with keras.StatelessScope([*zip(variables, state, strict=True), *changes]) as scope:
            result = function()
        return result, [scope.get_current_value(variable) for variable in variables]

    def train(state: list[Tensor], batch: Batch) -> tuple[list[Tensor], Tensor]:
        def loss_of(weights: list[Tensor]) -> Any:
            changes = zip(task.trainable_variables, weights, strict=True)
            return run(state, lambda: task.loss(batch), changes)

        weights, _ = run(state, lambda: [v.value for v in task.trainable_variables])
        (loss, state), gradients = jax.value_and_grad(loss_of, has_aux=True)(weights)
        return run(state, lambda: trainer.update(gradients))[1], loss

    def predict(state: list[Tensor], batch: Batch) -> tuple[list[Tensor], Tensor]:
        return state, run(state, lambda: task.predict(batch))[0]

    def compile_step(step: Callable[..., Any]) -> Callable[[Batch, Batch], Tensor]:
        @jax.jit
        def compiled(state: list[Tensor], batches: Batch, resident: Batch) -> Any:
            if trainer.whole_loop:
                return jax.lax.scan(lambda s, batch: step(s, batch | resident), state, batches)
            return step(state, batches | resident)

        def call(batches: Batch, resident: Batch) -> Tensor:
            state, result = compiled([v.value for v in variables], batches, resident)
            trainer.set_state(state)
            return result

        return call

    return [compile_step(train), compile_step(predict)]
