"""The transposed convolution that all our decoders and generators are built from."""

from typing import Any

from keras import layers, ops

from disent_cl.engine.device import Tensor, fused, is_fusing
from disent_cl.networks.convolution import patches_of


class Doubling(layers.Layer):
    """A 4x4 transposed convolution of stride 2, which doubles the height and the width."""

    def __init__(
        self, inputs: int, outputs: int, initializer: Any, bias: Any = "zeros", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.kernel = self.add_weight((4, 4, outputs, inputs), initializer, name="kernel")
        self.bias = self.add_weight((outputs,), bias, name="bias")
        self.built = True

    def call(self, x: Tensor) -> Tensor:
        outputs, inputs = self.kernel.shape[2:]
        # On a CPU, oneDNN's transposed convolution is slow for the few channels of an image.
        if not is_fusing() or outputs > 4:
            return ops.conv_transpose(x, self.kernel, 2, "same") + self.bias
        matrix = ops.transpose(ops.reshape(self.kernel, (-1, inputs)))
        taps = ops.matmul(ops.reshape(x, (-1, inputs)), matrix)
        return _overlaid(ops.reshape(taps, (-1, *x.shape[1:3], 16 * outputs))) + self.bias


@ops.custom_gradient
def _overlaid(taps: Tensor) -> Any:
    """Adds up the 4x4 patch of each pixel. Cutting patches out is the transpose of that."""

    def gradient(*arguments: Tensor, upstream: Tensor = None) -> Tensor:
        return patches_of(arguments[-1] if upstream is None else upstream, 4, 2, 1)

    return _sum_of_patches(taps), gradient


@fused
def _sum_of_patches(taps: Tensor) -> Tensor:
    """[batch, side, side, 16 * channels] -> [batch, 2 * side, 2 * side, channels]."""
    side, channels = taps.shape[1], taps.shape[3] // 16
    taps = ops.reshape(taps, (-1, side, side, 4, 4, channels))
    taps = ops.pad(taps, [(0, 0), (1, 1), (1, 1), (0, 0), (0, 0), (0, 0)])
    own, before, after = (slice(start, start + side) for start in (1, 0, 2))
    # An even and an odd line of the output each have two sources: which pixels, and which tap.
    sources = [(own, 1), (before, 3)], [(own, 2), (after, 0)]

    def phase(rows: Any, columns: Any) -> Tensor:
        return sum(taps[:, y, x, i, j] for y, i in rows for x, j in columns)

    lines = [ops.stack([phase(rows, columns) for columns in sources], axis=3) for rows in sources]
    return ops.reshape(ops.stack(lines, axis=2), (-1, 2 * side, 2 * side, channels))
