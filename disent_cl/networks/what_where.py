"""An encoder of our own, whose codes say apart what an image shows and where.

BYOL learns position first, and the rest only slowly beside it. Here the first codes are pooled over
the image, so they cannot see position, and the others are coordinates. Each part has its own heads.
"""

import dataclasses
import functools

import numpy as np
from keras import layers, ops

from disent_cl.engine.device import Tensor, fused
from disent_cl.engine.layers import Chain, Linear
from disent_cl.networks.convolution import paper_unit
from disent_cl.networks.norms import Norm
from disent_cl.networks.settings import Backbone


def keypoints(maps: Tensor) -> Tensor:
    """Where each map stands out from its mean: [batch, side, side, k] -> k rows, then k columns.

    The image spans -1 to 1. A spatial softmax would pull small objects towards the centre.
    """
    _, side, _, count = maps.shape
    centres = (2 * np.indices((side, side), np.float32).reshape(2, -1, 1) + 1) / side - 1
    maps = ops.reshape(ops.cast(maps, "float32"), (-1, side**2, count))
    energy = ops.square(maps - ops.mean(maps, axis=1, keepdims=True)) + 1e-8
    total = ops.sum(energy, axis=1)
    return ops.concatenate([ops.sum(energy * axis, axis=1) / total for axis in centres], axis=1)


class WhatWhere(layers.Layer):
    """`backbone.norm` serves the first two layers, and batch norm the rest.

    After pooling, a norm over the channels would take away what they share: size, or position.
    The padding is circular, because a border of zeros is a landmark that gives position away.
    """

    def __init__(self, backbone: Backbone, dtype: str, views: int) -> None:
        super().__init__(dtype=dtype)
        what, where, *_ = backbone.parts
        early, late = (
            functools.partial(paper_unit, dataclasses.replace(backbone, norm=norm), dtype, views)
            for norm in (backbone.norm, "batch")
        )
        self.stem = Chain([*early((8, 3, 32), stride=4, circular=True)], dtype=dtype)
        widen, norm = late((1, 64, 128), relu=False)
        pool = layers.GlobalAveragePooling2D(keepdims=True, dtype=dtype)
        second = early((4, 32, 64), stride=2, circular=True)
        pooled = [*second, widen, layers.ReLU(dtype=dtype), pool, norm]
        ends = [*late((1, 128, 256)), *late((1, 256, what), relu=False)]
        self.what = Chain([*pooled, *ends, layers.Flatten(dtype=dtype)], dtype=dtype)
        self.maps = Linear(32, where // 2, dtype=dtype)
        self.where_norm = Norm("batch", views=views, dtype="float32")
        self.built = True

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        features = self.stem(images)
        where = ops.cast(self.where_norm(keypoints(self.maps(features))), self.compute_dtype)
        return ops.concatenate([self.what(features), where], axis=1)


@fused
def silhouette_and_colours(images: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's squared distance from the mean colour, from 0 to 1: [batch, side, side, 1].

    Also the mean colour and that of the pixels that stand out: [batch, 1, 1, 6].
    """
    _, side, _, channels = images.shape
    pixels = ops.reshape(ops.cast(images, "float32"), (-1, side**2, channels))
    planes = ops.transpose(pixels, (0, 2, 1))  # XLA sums three times as fast along the last axis.
    mean = ops.mean(planes, axis=2, keepdims=True)
    energy = ops.sum(ops.square(planes - mean), axis=1, keepdims=True)
    weights = energy / (ops.max(energy, axis=2, keepdims=True) + 1e-4) + 1e-8
    figure = ops.sum(weights * planes, 2, keepdims=True) / ops.sum(weights, 2, keepdims=True)
    colours = ops.repeat(ops.concatenate([mean, figure], axis=1), 3 // channels, axis=1)
    return (
        ops.cast(ops.reshape(weights, (-1, side, side, 1)), images.dtype),
        ops.cast(ops.reshape(colours, (-1, 1, 1, 6)), images.dtype),
    )


class WhatWhereColour(WhatWhere):
    """Colour crowds out shape as position does, so here it is a third part that the others lack."""

    def __init__(self, backbone: Backbone, dtype: str, views: int) -> None:
        super().__init__(backbone, dtype, views)
        unit = functools.partial(
            paper_unit, dataclasses.replace(backbone, norm="batch"), dtype, views
        )
        ends = [*unit((1, 6, 64)), *unit((1, 64, backbone.parts[2]), relu=False)]
        self.colour = Chain([*ends, layers.Flatten(dtype=dtype)], dtype=dtype)

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        silhouette, colours = silhouette_and_colours(images)
        return ops.concatenate([super().call(silhouette), self.colour(colours)], axis=1)
