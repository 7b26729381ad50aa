"""The networks of the VAEs, by their gin names. dlib's have its shapes and its order of weights."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from keras import Layer, initializers

from disent_cl.engine.layers import Chain
from disent_cl.networks.encoders import Encoder
from disent_cl.networks.kit import Gaussian, Kit
from disent_cl.networks.settings import Backbone
from disent_cl.networks.upsampling import Doubling

Shape = Sequence[int]
FEATURES = 256


def kaiming() -> Any:
    return initializers.VarianceScaling(2, "fan_in", "untruncated_normal")


def encoder(
    name: str, shape: Shape, num_latent: int, backbone: Backbone | None, dtype: str
) -> Chain:
    """Images in [0, 1] -> their mean and log-variance."""
    kit = Kit(dtype, kaiming if name == "slow_vae_encoder" else initializers.GlorotUniform)
    pixels = math.prod(shape)
    start: Callable[[], Any] = kit.initializer
    if backbone:
        stack, width = [Encoder(backbone, dtype)], backbone.num_latent
        start = lambda: initializers.RandomNormal(stddev=0.1 * width**-0.5)  # noqa: E731
    elif name == "slow_vae_encoder":
        stack, width = slow_vae_trunk(kit, shape[2]), FEATURES
    elif name == "conv_encoder":
        stack, width = _conv_trunk(kit, shape[2]), FEATURES
    elif name == "fc_encoder":
        stack = [kit.reshape(pixels), kit.dense(pixels, 1200), kit.relu()]
        stack, width = [*stack, kit.dense(1200, 1200), kit.relu()], 1200
    else:
        stack, width = [kit.reshape(pixels)], pixels
    return kit.chain(shape, [*stack, Gaussian(width, num_latent, start)])


def _conv_trunk(kit: Kit, channels: int) -> list[Layer]:
    stack = [kit.halving(channels, 32), kit.relu(), kit.halving(32, 32), kit.relu()]
    stack += [kit.conv(2, 32, 64, 2, 0), kit.relu(), kit.conv(2, 64, 64, 2, 0), kit.relu()]
    return [*stack, kit.reshape(1024), kit.dense(1024, FEATURES), kit.relu()]


def slow_vae_trunk(kit: Kit, channels: int) -> list[Layer]:
    """Images -> 256 features."""
    stack = []
    for inputs, outputs in (channels, 32), (32, 32), (32, 64), (64, 64):
        stack += [kit.halving(inputs, outputs), kit.relu()]
    return [*stack, kit.conv(4, 64, FEATURES, 1, 0), kit.relu(), kit.reshape(FEATURES)]


def decoder(name: str, shape: Shape, num_latent: int, dtype: str) -> Chain:
    """Codes -> images, before their activation."""
    if name == "slow_vae_decoder":
        return _slow_vae_decoder(shape, num_latent, dtype)
    kit = Kit(dtype, initializers.GlorotUniform)
    if name == "deconv_decoder":
        stack = [kit.dense(num_latent, 256), kit.relu(), kit.dense(256, 1024), kit.relu()]
        stack += _widening(kit, shape[2], kit.doubling)
    elif name == "fc_decoder":
        stack = []
        for inputs in num_latent, 1200, 1200:
            stack += [kit.dense(inputs, 1200), kit.tanh()]
        stack += [kit.dense(1200, math.prod(shape)), kit.reshape(*shape)]
    else:
        stack = [kit.dense(num_latent, math.prod(shape)), kit.reshape(*shape)]
    return kit.chain([num_latent], stack)


def _widening(kit: Kit, channels: int, doubling: Callable[[int, int], Layer]) -> list[Layer]:
    """1024 features -> an image."""
    stack = [kit.reshape(4, 4, 64)]
    for inputs, outputs in (64, 64), (64, 32), (32, 32):
        stack += [doubling(inputs, outputs), kit.relu()]
    return [*stack, doubling(32, channels)]


def _slow_vae_decoder(shape: Shape, num_latent: int, dtype: str) -> Chain:
    """Its transposed convolutions start as PyTorch's do. The first, of one pixel, is a product."""

    def uniform(outputs: int) -> Any:
        return initializers.RandomUniform(-((16 * outputs) ** -0.5), (16 * outputs) ** -0.5)

    def doubling(inputs: int, outputs: int) -> Layer:
        return Doubling(inputs, outputs, uniform(outputs), uniform(outputs), dtype=dtype)

    kit = Kit(dtype, kaiming)
    stack = [kit.dense(num_latent, 256), kit.relu()]
    stack += [Kit(dtype, lambda: uniform(64)).dense(256, 1024), kit.relu()]
    return kit.chain([num_latent], stack + _widening(kit, shape[2], doubling))


def discriminator(num_latent: int, dtype: str) -> Chain:
    """Codes -> two logits: that they are as drawn, and that they were shuffled."""
    kit, stack = Kit(dtype, initializers.GlorotUniform), []
    for inputs in num_latent, *[1000] * 5:
        stack += [kit.dense(inputs, 1000), kit.leaky()]
    return kit.chain([num_latent], [*stack, Kit("float32", kit.initializer).dense(1000, 2)])
