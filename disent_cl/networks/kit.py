"""Plain layers of one precision and one initialisation, from which small networks are listed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import Layer, layers

from disent_cl.engine.device import Tensor
from disent_cl.engine.layers import Chain, Linear
from disent_cl.networks.convolution import Conv
from disent_cl.networks.norms import Norm
from disent_cl.networks.spectral import SpectralConv, SpectralLinear
from disent_cl.networks.upsampling import Doubling


@dataclass(frozen=True)
class Kit:
    dtype: str
    initializer: Callable[
        [], Any
    ]  # A Keras initialiser repeats itself, so each layer gets its own.
    spectral: bool = False

    def dense(self, inputs: int, outputs: int) -> Layer:
        kind = SpectralLinear if self.spectral else Linear
        return kind(inputs, outputs, self.initializer(), dtype=self.dtype)

    def conv(self, size: int, inputs: int, outputs: int, stride: int, padding: int) -> Layer:
        kind = SpectralConv if self.spectral else Conv
        options = {"initializer": self.initializer(), "standardize": False, "use_bias": True}
        return kind((size, inputs, outputs), stride, padding, dtype=self.dtype, **options)

    def halving(self, inputs: int, outputs: int) -> Layer:
        return self.conv(4, inputs, outputs, stride=2, padding=1)

    def doubling(self, inputs: int, outputs: int) -> Layer:
        return Doubling(inputs, outputs, self.initializer(), dtype=self.dtype)

    def relu(self) -> Layer:
        return layers.ReLU(dtype=self.dtype)

    def leaky(self, slope: float = 0.2) -> Layer:
        return layers.LeakyReLU(slope, dtype=self.dtype)

    def tanh(self) -> Layer:
        return layers.Activation("tanh", dtype=self.dtype)

    def batch_norm(self) -> Layer:
        return Norm("batch", dtype=self.dtype)

    def reshape(self, *shape: int) -> Layer:
        return layers.Reshape(shape, dtype=self.dtype)

    def chain(self, input_shape: Sequence[int], stack: list[Layer]) -> Chain:
        """With all its weights made."""
        chain = Chain(stack, dtype=self.dtype)
        chain(np.zeros((1, *input_shape), np.float32))
        return chain


class Gaussian(Layer):
    """Features -> a mean and a log-variance, in float32 whatever came before."""

    def __init__(self, inputs: int, outputs: int, initializer: Callable[[], Any]) -> None:
        super().__init__(dtype="float32")
        self.mean, self.logvar = (Linear(inputs, outputs, initializer()) for _ in range(2))
        self.built = True

    def call(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.mean(features), self.logvar(features)
