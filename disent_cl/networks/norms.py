"""Batch, group, layer and instance norm: one kernel with its own gradient.

The kernel sees [slices, positions, channels]. A slice is an image for the last three, and one
view of the whole batch for batch norm. Statistics are float32 in every precision.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from disent_cl.engine.device import Tensor, fused, is_fusing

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
        scale = gamma * precision

        def gradient(*arguments: Tensor, upstream: Tensor = None) -> tuple[Tensor, ...]:
            upstream = arguments[-1] if upstream is None else upstream
            folded = _folded_upstream(x, upstream, mean, relu)
            shift, slope, *weights = _gradient_terms(*folded, gamma, precision, groups)
            for_x = _input_gradient(x, upstream, mean, scale, shift, slope, relu)
            for_weights = (ops.cast(ops.shape(x)[1], "float32") * part for part in weights)
            # The paths through the mean and the variance are part of the gradient for x.
            return for_x, *for_weights, ops.zeros_like(mean), ops.zeros_like(variance)

        return _affine(x, mean, scale, beta, relu), gradient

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


def _fold(term: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    """Averages `term` over each run of a few positions, which leaves its mean as it is.

    On a CPU, XLA writes a reduction's whole input out in float32 first. It fuses these plain
    additions instead, provided that the reduction which follows is compiled apart from them.
    """
    _, positions, channels = tensors[0].shape
    run = math.gcd(positions or 1, 16) if is_fusing() else 1
    if run == 1:
        return term(*tensors)
    shape = (-1, positions // run, run, channels)
    parts = zip(*(ops.unstack(ops.reshape(x, shape), axis=2) for x in tensors), strict=True)
    return functools.reduce(operator.add, itertools.starmap(term, parts)) / run


def _moments(x: Tensor, groups: int, relu: bool) -> tuple[Tensor, Tensor]:
    mean = _group_mean(_folded_values(x, relu), groups)
    return mean, _group_mean(_folded_squares(x, mean, relu), groups)


@fused
def _folded_values(x: Tensor, relu: bool) -> Tensor:
    return _fold(lambda x: _widen(x, relu), x)


@fused
def _folded_squares(x: Tensor, mean: Tensor, relu: bool) -> Tensor:
    return _fold(lambda x: ops.square(_widen(x, relu) - mean), x)


@fused
def _folded_upstream(x: Tensor, upstream: Tensor, mean: Tensor, relu: bool) -> tuple[Tensor, ...]:
    aligned = _fold(lambda x, u: _widen(u, False) * (_widen(x, relu) - mean), x, upstream)
    return _fold(lambda u: _widen(u, False), upstream), aligned


@fused
def _group_mean(x: Tensor, groups: int) -> Tensor:
    return _over_group(_over_positions(x), groups)


@fused
def _affine(x: Tensor, mean: Tensor, scale: Tensor, shift: Tensor, relu: bool) -> Tensor:
    return ops.cast((_widen(x, relu) - mean) * scale + shift, x.dtype)


@fused
def _gradient_terms(
    plain: Tensor, aligned: Tensor, gamma: Tensor, precision: Tensor, groups: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The paths through the mean and the variance; and gamma's and beta's gradients a position."""
    plain, aligned = _over_positions(plain), _over_positions(aligned) * precision
    shift = _over_group(gamma * plain, groups) * precision
    slope = _over_group(gamma * aligned, groups) * ops.square(precision)
    return shift, slope, ops.sum(aligned, axis=(0, 1)), ops.sum(plain, axis=(0, 1))


@fused
def _input_gradient(
    x: Tensor,
    upstream: Tensor,
    mean: Tensor,
    scale: Tensor,
    shift: Tensor,
    slope: Tensor,
    relu: bool,
) -> Tensor:
    gradient = _widen(upstream, False) * scale - shift - (_widen(x, False) - mean) * slope
    return ops.cast(ops.where(x > 0, gradient, 0.0) if relu else gradient, x.dtype)
