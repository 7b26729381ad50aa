"""Batch, group, layer and instance norm: one kernel with its own gradient.

The kernel sees [slices, positions, channels]. A slice is an image for the last three, and one
view of the whole batch for batch norm. Statistics are float32 in every precision.
"""

import math
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from disent_cl.engine.device import Tensor, fused

EPSILON = 1e-5
MOMENTUM = 0.9


class Norm(keras.layers.Layer):
    """Normalises [batch, ..., channels]. `relu_first` folds a preceding ReLU into the kernel.

    While training, the batch holds `views` equal parts, each with batch statistics of its own.
    """

    def __init__(
        self, kind: str, groups: int = 1, *, relu_first: bool = False, views: int = 1, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.kind, self.groups, self.relu_first, self.views = kind, groups, relu_first, views

    def build(self, shape: tuple[int, ...]) -> None:
        def vector(name: str, initializer: str, trainable: bool = True) -> keras.Variable:
            options = {"name": name, "trainable": trainable, "autocast": False}
            return self.add_weight(shape=shape[-1:], initializer=initializer, **options)

        self.groups = {"group": self.groups, "layer": 1}.get(self.kind, shape[-1])
        if self.kind != "none":
            self.gamma, self.beta = vector("gamma", "ones"), vector("beta", "zeros")
        if self.kind == "batch":
            self.mean = vector("mean", "zeros", trainable=False)
            self.variance = vector("variance", "ones", trainable=False)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if self.kind == "none":
            return ops.relu(inputs) if self.relu_first else inputs
        shape, channels = (-1, *inputs.shape[1:]), inputs.shape[-1]
        gamma, beta = ops.copy(self.gamma), ops.copy(self.beta)  # Tensors, for the own gradient.
        if self.kind == "batch" and not training:
            scale = gamma * ops.rsqrt(self.variance + EPSILON)
            return _affine(inputs, ops.copy(self.mean), scale, beta, self.relu_first)
        if self.kind == "batch":
            slices = ops.reshape(inputs, (self.views, -1, channels))
        else:
            slices = ops.reshape(inputs, (-1, math.prod(shape[1:-1]), channels))
        mean, variance = _moments(ops.stop_gradient(slices), self.groups, self.relu_first)
        if self.kind == "batch":
            count = ops.cast(ops.shape(slices)[1], "float32")
            for running, new in (self.mean, mean), (self.variance, variance * count / (count - 1)):
                running.assign(MOMENTUM * running + (1 - MOMENTUM) * ops.mean(new, axis=(0, 1)))
        normalize = _normalizer(self.groups, self.relu_first)
        return ops.reshape(normalize(slices, gamma, beta, mean, variance), shape)


def _normalizer(groups: int, relu: bool) -> Callable[..., Tensor]:
    @ops.custom_gradient
    def normalize(x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, variance: Tensor) -> Any:
        precision = ops.rsqrt(variance + EPSILON)

        def gradient(*arguments: Tensor, upstream: Tensor = None) -> tuple[Tensor, ...]:
            upstream = arguments[-1] if upstream is None else upstream
            # The paths through the mean and the variance are part of the gradient for x.
            gradients = _backward(x, upstream, gamma, mean, precision, groups, relu)
            return *gradients, ops.zeros_like(mean), ops.zeros_like(variance)

        return _affine(x, mean, gamma * precision, beta, relu), gradient

    return normalize


def _widen(x: Tensor, relu: bool) -> Tensor:
    x = ops.cast(x, "float32")
    return ops.relu(x) if relu else x


def _over_positions(x: Tensor) -> Tensor:
    return ops.mean(x, axis=1, keepdims=True)


def _over_group(x: Tensor, groups: int) -> Tensor:
    """Gives each channel its group's mean: [slices, 1, channels] -> the same."""
    width = x.shape[-1] // groups
    means = ops.mean(ops.reshape(x, (-1, groups, width)), axis=2, keepdims=True)
    return ops.reshape(ops.tile(means, (1, 1, width)), (-1, 1, x.shape[-1]))


@fused
def _moments(x: Tensor, groups: int, relu: bool) -> tuple[Tensor, Tensor]:
    x = _widen(x, relu)
    mean = _over_group(_over_positions(x), groups)
    return mean, _over_group(_over_positions(ops.square(x - mean)), groups)


@fused
def _affine(x: Tensor, mean: Tensor, scale: Tensor, shift: Tensor, relu: bool) -> Tensor:
    return ops.cast((_widen(x, relu) - mean) * scale + shift, x.dtype)


@fused
def _backward(
    x: Tensor,
    upstream: Tensor,
    gamma: Tensor,
    mean: Tensor,
    precision: Tensor,
    groups: int,
    relu: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    centred, upstream = _widen(x, relu) - mean, ops.cast(upstream, "float32")
    plain, aligned = _over_positions(upstream), _over_positions(upstream * centred) * precision
    shift, slope = _over_group(gamma * plain, groups), _over_group(gamma * aligned, groups)
    gradient = (gamma * upstream - shift - centred * (precision * slope)) * precision
    if relu:
        gradient = ops.where(x > 0, gradient, 0.0)
    positions = ops.cast(ops.shape(x)[1], "float32")
    for_gamma, for_beta = (positions * ops.sum(part, axis=(0, 1)) for part in (aligned, plain))
    return ops.cast(gradient, x.dtype), for_gamma, for_beta
