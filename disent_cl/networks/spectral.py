"""Spectral norm (Miyato et al. 2018): a layer's kernel is divided by its largest singular value."""

from typing import Any

import keras
from keras import ops

from disent_cl.engine.device import Tensor
from disent_cl.engine.layers import Linear
from disent_cl.networks.convolution import Conv


class Spectral(keras.layers.Layer):
    """It goes before a layer with a kernel, and estimates that value by power iteration."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._tracker.unlock()  # The layer has been built.
        self.direction = self.add_weight(
            self.kernel.shape[-1:], "random_normal", trainable=False, autocast=False, name="u"
        )

    def effective_kernel(self) -> Tensor:
        kernel = ops.cast(self.kernel, "float32")
        matrix = ops.reshape(kernel, (-1, kernel.shape[-1]))
        left, right = self._iterated(ops.stop_gradient(matrix))
        return ops.cast(kernel / ops.sum(left[:, None] * matrix * right), self.compute_dtype)

    def iterate(self) -> None:
        matrix = ops.reshape(ops.cast(self.kernel, "float32"), (-1, self.kernel.shape[-1]))
        self.direction.assign(self._iterated(matrix)[1])

    def _iterated(self, matrix: Tensor) -> tuple[Tensor, Tensor]:
        left = ops.normalize(ops.sum(matrix * self.direction, axis=1))
        return left, ops.normalize(ops.sum(left[:, None] * matrix, axis=0))


class SpectralLinear(Spectral, Linear):
    pass


class SpectralConv(Spectral, Conv):
    pass


def iterate_all(model: keras.layers.Layer) -> None:
    for layer in model._flatten_layers():
        if isinstance(layer, Spectral):
            layer.iterate()
