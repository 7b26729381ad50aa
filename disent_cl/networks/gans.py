"""The networks of InfoGAN and IB-GAN. A generator gives logits, before the images' activation."""

import dataclasses
from collections.abc import Sequence
from functools import partial

from keras import Layer, initializers

from disent_cl.engine.layers import Chain
from disent_cl.networks.kit import Gaussian, Kit

Shape = Sequence[int]
NORMAL = partial(initializers.RandomNormal, stddev=0.02)
TRUNCATED = partial(initializers.TruncatedNormal, stddev=0.02)
TRUNK_WIDTH = 128


def info_generator(inputs: int, channels: int, dtype: str) -> Chain:
    kit = Kit(dtype, NORMAL)
    stack = [kit.dense(inputs, 128), kit.relu(), kit.batch_norm()]
    stack += [kit.dense(128, 1024), kit.relu(), kit.batch_norm(), kit.reshape(4, 4, 64)]
    for before, after in (64, 64), (64, 32), (32, 32):
        stack += [kit.doubling(before, after), kit.leaky(), kit.batch_norm()]
    return kit.chain([inputs], [*stack, kit.doubling(32, channels)])


def info_trunk(shape: Shape, dtype: str) -> Chain:
    kit, stack = Kit(dtype, TRUNCATED, spectral=True), []
    for before, after in (shape[2], 32), (32, 32), (32, 64), (64, 64):
        stack += [kit.halving(before, after), kit.leaky()]
    dense = dataclasses.replace(kit, initializer=NORMAL).dense(1024, TRUNK_WIDTH)
    return kit.chain(shape, [*stack, kit.reshape(1024), dense, kit.leaky()])


def info_encoder(shape: Shape, num_latent: int, dtype: str) -> Chain:
    """The trunk, and then the head that guesses the codes."""
    kit = Kit("float32", NORMAL, spectral=True)
    head = [kit.dense(TRUNK_WIDTH, 128), kit.leaky(), kit.dense(128, num_latent)]
    return Chain([info_trunk(shape, dtype), kit.chain([TRUNK_WIDTH], head)], dtype=dtype)


def info_critic() -> Layer:
    """The trunk's features -> the logit that the image is real."""
    return Kit("float32", NORMAL, spectral=True).dense(TRUNK_WIDTH, 1)


def info_matcher(shape: Shape, num_latent: int, dtype: str) -> Chain:
    """Two images, joined on their channels -> logits of the code that they share."""
    trunk = info_trunk([*shape[:2], 2 * shape[2]], dtype)
    return Chain([trunk, Kit("float32", NORMAL).dense(TRUNK_WIDTH, num_latent)], dtype=dtype)


def ib_bottleneck(inputs: int, num_latent: int) -> Chain:
    kit = Kit("float32", NORMAL)
    stack = [kit.dense(inputs, 32), kit.relu(), kit.dense(32, 32), kit.relu()]
    return kit.chain([inputs], [*stack, Gaussian(32, num_latent, NORMAL)])


def ib_generator(inputs: int, channels: int, dtype: str) -> Chain:
    kit = Kit(dtype, NORMAL)

    def normed(layer: Layer) -> list[Layer]:
        return [layer, kit.batch_norm(), kit.relu()]

    stack = [*normed(kit.dense(inputs, 256)), *normed(kit.dense(256, 4096)), kit.reshape(8, 8, 64)]
    stack += [*normed(kit.conv(3, 64, 64, 1, 1)), *normed(kit.conv(3, 64, 64, 1, 1))]
    stack += [*normed(kit.doubling(64, 32)), *normed(kit.doubling(32, 16))]
    return kit.chain([inputs], [*stack, kit.doubling(16, channels)])


def ib_reader(shape: Shape, outputs: int, hidden_layers: int, dtype: str) -> Chain:
    """Images in [-1, 1] -> numbers: the discriminator, or with a hidden layer the reader."""
    kit = Kit(dtype, NORMAL)

    def normed(layer: Layer) -> list[Layer]:
        return [layer, kit.batch_norm(), kit.leaky()]

    stack = [kit.halving(shape[2], 16), kit.leaky()]
    stack += [*normed(kit.halving(16, 32)), *normed(kit.halving(32, 64))]
    stack += [*normed(kit.conv(3, 64, 128, 1, 1)), *normed(kit.conv(8, 128, 256, 1, 0))]
    stack.append(kit.reshape(256))
    for _ in range(hidden_layers):
        stack += normed(kit.dense(256, 256))
    return kit.chain(shape, [*stack, Kit("float32", NORMAL).dense(256, outputs)])
