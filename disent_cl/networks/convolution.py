"""The convolution that all our encoders are built from."""

from typing import Any

import keras
from keras import layers, ops

from disent_cl.engine.device import Tensor, fused, is_fusing
from disent_cl.networks.norms import EPSILON, Norm
from disent_cl.networks.settings import Backbone


class Conv(layers.Layer):
    """A convolution padded as in PyTorch: with zeros, or with the opposite edge if `circular`.

    It reads one channel as that channel repeated.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        stride: int,
        padding: int,
        *,
        initializer: Any,
        standardize: bool,
        use_bias: bool,
        circular: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        size, inputs, outputs = shape
        self.stride, self.padding, self.standardize = stride, padding, standardize
        self.circular = circular
        self.kernel = self.add_weight(
            (size, size, inputs, outputs), initializer, name="kernel", autocast=False
        )
        self.bias = self.add_weight((outputs,), "zeros", name="bias") if use_bias else None
        self.built = True

    def effective_kernel(self) -> Tensor:
        kernel = ops.convert_to_tensor(self.kernel)
        if not self.standardize:
            return kernel
        mean, variance = ops.moments(kernel, axes=[0, 1, 2], keepdims=True)
        return (kernel - mean) * ops.rsqrt(variance + EPSILON**2)

    def call(self, x: Tensor) -> Tensor:
        kernel = self.effective_kernel()
        if x.shape[-1] != kernel.shape[2]:
            kernel = ops.sum(kernel, axis=2, keepdims=True)
        x, zeros = (_wrap(x, self.padding), 0) if self.circular else (x, self.padding)
        x = _convolve(x, ops.cast(kernel, x.dtype), self.stride, zeros)
        return x if self.bias is None else x + self.bias


def _convolve(x: Tensor, kernel: Tensor, stride: int, padding: int) -> Tensor:
    """Takes the fastest of three equal routes."""
    size, _, inputs, outputs = kernel.shape
    side = (x.shape[1] + 2 * padding - size) // stride + 1
    one_patch = x.shape[1] == size and not padding
    # On a CPU, a matrix product beats oneDNN's convolutions of wide layers with few pixels.
    wide = is_fusing() and max(inputs, outputs) >= 256 and (size == 1 or side <= 4)
    if one_patch or wide:
        are_patches = one_patch or (size, stride, padding) == (1, 1, 0)
        return _product(x if are_patches else patches_of(x, size, stride, padding), kernel, side)
    if 2 * padding == size - stride and x.shape[1] % stride == 0:
        return ops.conv(x, kernel, stride, "same")
    return ops.conv(_pad(x, padding), kernel, stride, "valid")


def _product(patches: Tensor, kernel: Tensor, side: int) -> Tensor:
    matrix = ops.reshape(kernel, (-1, kernel.shape[-1]))
    flat = ops.matmul(ops.reshape(patches, (-1, matrix.shape[0])), matrix)
    return ops.reshape(flat, (-1, side, side, kernel.shape[-1]))


def _pad(x: Tensor, pixels: int) -> Tensor:
    return ops.pad(x, [(0, 0), (pixels, pixels), (pixels, pixels), (0, 0)]) if pixels else x


@fused
def _wrap(x: Tensor, pixels: int) -> Tensor:
    x = ops.concatenate([x[:, -pixels:], x, x[:, :pixels]], axis=1)
    return ops.concatenate([x[:, :, -pixels:], x, x[:, :, :pixels]], axis=2)


@fused
def patches_of(x: Tensor, size: int, stride: int, padding: int) -> Tensor:
    """What the kernel sees at each output position: [batch, side, side, size * size * channels]."""
    x = _pad(x, padding)
    reach = x.shape[1] - size + 1
    taps = [slice(start, start + reach, stride) for start in range(size)]
    return ops.concatenate([x[:, rows, columns] for rows in taps for columns in taps], axis=3)


def paper_unit(
    backbone: Backbone,
    dtype: str,
    views: int,
    shape: tuple[int, int, int],
    stride: int = 1,
    relu: bool = True,
    circular: bool = False,
) -> tuple[Conv, Norm]:
    """Convolution, ReLU and norm. `shape` is size, inputs and outputs; only strides are padded."""
    convolution = Conv(
        shape,
        stride,
        stride // 2,
        initializer=keras.initializers.RandomNormal(stddev=0.02),
        standardize=backbone.weight_standardization,
        use_bias=True,
        circular=circular,
        dtype=dtype,
    )
    norm = Norm(backbone.norm, backbone.groups, relu_first=relu, views=views, dtype=dtype)
    return convolution, norm
