"""Building blocks that the encoders and the reasoners share."""

from typing import Any

import keras
from keras import layers, ops

from disent_cl.engine.device import Tensor


class Linear(layers.Layer):
    """A dense layer that starts as PyTorch's does, unless `initializer` is given.

    Keras's Dense adds its bias with an op whose gradient TensorFlow sums in bfloat16 on the CPU,
    which is wrong by half for large batches. A plain addition is summed in float32.
    """

    def __init__(self, inputs: int, outputs: int, initializer: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)

        def uniform() -> keras.Initializer:
            return keras.initializers.RandomUniform(-(inputs**-0.5), inputs**-0.5)

        self.kernel = self.add_weight((inputs, outputs), initializer or uniform(), name="kernel")
        self.bias = self.add_weight((outputs,), "zeros" if initializer else uniform(), name="bias")
        self.built = True

    def effective_kernel(self) -> Tensor:
        return self.kernel

    def call(self, x: Tensor) -> Tensor:
        inputs, outputs = self.kernel.shape
        flat = ops.matmul(ops.reshape(x, (-1, inputs)), self.effective_kernel()) + self.bias
        return ops.reshape(flat, (-1, *x.shape[1:-1], outputs))


class Chain(layers.Layer):
    """Layers in sequence. Unlike keras.Sequential, it does not fix its input's shape."""

    def __init__(self, stack: list[layers.Layer], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stack = stack
        self.built = True

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        for layer in self.stack:
            x = layer(x)  # Keras hands `training` on to the layers that take it.
        return x
