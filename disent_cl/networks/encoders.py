"""The paper's convolutional encoder and ResNet-50, with any norm."""

import functools
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from disent_cl.engine.device import Tensor, fused
from disent_cl.engine.layers import Chain, Linear
from disent_cl.networks.convolution import Conv, paper_unit
from disent_cl.networks.norms import Norm
from disent_cl.networks.settings import Backbone
from disent_cl.networks.what_where import WhatWhere, WhatWhereColour

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def conv_encoder(backbone: Backbone, dtype: str, views: int) -> layers.Layer:
    unit = functools.partial(paper_unit, backbone, dtype, views)
    strided = [(4, 3, 32), (4, 32, 32), (4, 32, 64), (4, 64, 64)]
    stack = [layer for shape in strided for layer in unit(shape, stride=2)]
    stack += [*unit((4, 64, 128)), *unit((1, 128, backbone.num_latent), relu=False)]
    return Chain([*stack, layers.Flatten(dtype=dtype)], dtype=dtype)


def resnet50(backbone: Backbone, dtype: str, views: int) -> layers.Layer:
    """torchvision's layout: the stride is on each block's 3x3 convolution."""
    chain = functools.partial(Chain, dtype=dtype)
    relu = functools.partial(layers.ReLU, dtype=dtype)

    def unit(size: int, inputs: int, outputs: int, stride: int = 1) -> list[layers.Layer]:
        convolution = Conv(
            (size, inputs, outputs),
            stride,
            size // 2,
            initializer=keras.initializers.VarianceScaling(2, "fan_out", "untruncated_normal"),
            standardize=backbone.weight_standardization,
            use_bias=False,
            dtype=dtype,
        )
        return [convolution, Norm(backbone.norm, backbone.groups, views=views, dtype=dtype)]

    # After a ReLU, zero padding leaves the maximum unchanged.
    pool = [layers.ZeroPadding2D(1, dtype=dtype), layers.MaxPooling2D(3, 2, dtype=dtype)]
    stack, inputs = [*unit(7, 3, 64, 2), relu(), *pool], 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            branch = [*unit(1, inputs, width), relu(), *unit(3, width, width, stride), relu()]
            branch += unit(1, width, 4 * width)
            shortcut = unit(1, inputs, 4 * width, stride) if block == 0 else []
            stack.append(Residual(chain(branch), chain(shortcut), dtype=dtype))
            inputs = 4 * width
    pooling = layers.GlobalAveragePooling2D(dtype=dtype)
    return chain([*stack, pooling, Linear(inputs, backbone.num_latent, dtype=dtype)])


class Residual(Chain):
    def __init__(self, branch: Chain, shortcut: Chain, **kwargs: Any) -> None:
        super().__init__([branch, shortcut], **kwargs)

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        branch, shortcut = self.stack
        return ops.relu(branch(x) + shortcut(x))


class Encoder(layers.Layer):
    """Images in [0, 1], [batch, 64, 64, 1 or 3] -> codes [batch, num_latent]."""

    def __init__(self, backbone: Backbone, dtype: str = "float32", views: int = 1) -> None:
        super().__init__(dtype=dtype)
        self.backbone = backbone
        if callable(backbone.architecture):
            self.network = backbone.architecture(backbone, dtype)
        else:
            known: dict[str, Any] = {"conv": conv_encoder, "resnet50": resnet50}
            known |= {"what_where": WhatWhere, "what_where_colour": WhatWhereColour}
            self.network = known[backbone.architecture](backbone, dtype, views)
        self.built = True
        self(np.zeros((1, 64, 64, 3), np.float32))

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        if self.backbone.imagenet_scaling:
            images = _imagenet_scaled(images)
        elif callable(self.backbone.architecture) and images.shape[-1] == 1:
            images = ops.tile(images, (1, 1, 1, 3))
        return self.network(images)


@fused
def _imagenet_scaled(images: Tensor) -> Tensor:
    return ops.cast(
        (ops.cast(images, "float32") - IMAGENET_MEAN) / IMAGENET_DEVIATION, images.dtype
    )
