"""BYOL and SimSiam: predict one view's projection from the other's."""

import itertools
from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from disent_cl.engine.device import Tensor, policy
from disent_cl.engine.layers import Chain, Linear
from disent_cl.engine.trainer import Batch, Task
from disent_cl.methods.settings import Optimization, Siamese
from disent_cl.networks.augmentation import augment
from disent_cl.networks.encoders import Encoder
from disent_cl.networks.norms import Norm


def byol_loss(prediction: Tensor, target: Tensor) -> Tensor:
    """Twice the cosine distance: [batch, dim] twice -> [batch], in [0, 4]."""
    prediction, target = (ops.cast(x, "float32") for x in (prediction, ops.stop_gradient(target)))
    return 2 - 2 * ops.sum(_direction(prediction) * _direction(target), axis=-1)


def _direction(x: Tensor) -> Tensor:
    return x * ops.rsqrt(ops.sum(ops.square(x), axis=-1, keepdims=True) + 1e-24)


def head(inputs: int, widths: Sequence[int], dtype: str, *, output_norm: bool = False) -> Chain:
    """Linear layers with batch norm and ReLU between them."""
    stack = []
    for before, width in zip([inputs, *widths], widths, strict=False):
        norm = Norm("batch", views=2, dtype=dtype)
        stack += [Linear(before, width, dtype=dtype), norm, keras.layers.ReLU(dtype=dtype)]
    chain = Chain(stack[: -1 if output_norm else -2], dtype=dtype)
    chain(np.zeros((1, inputs), np.float32))
    return chain


class Heads(Chain):
    """A head for each run of the inputs, with their outputs side by side."""

    def __init__(
        self, parts: Sequence[int], widths: Sequence[int], dtype: str, output_norm: bool = False
    ) -> None:
        heads = [head(part, widths, dtype, output_norm=output_norm) for part in parts]
        super().__init__(heads, dtype=dtype)
        self.cuts = tuple(itertools.accumulate(parts[:-1]))

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        runs = ops.split(x, list(self.cuts), axis=1) if self.cuts else [x]
        return ops.concatenate([own(run) for own, run in zip(self.stack, runs, strict=True)], 1)


class SiameseTask(Task):
    """A batch is `pixels` and the augmentation's choices; `rows_of_pixels` may select from it."""

    def __init__(self, settings: Siamese, precision: str) -> None:
        dtype = policy(precision)
        super().__init__(dtype=dtype)
        self.settings = settings
        parts, width = settings.backbone.parts, settings.projector[-1]

        def branch() -> Chain:
            encoder = Encoder(settings.backbone, dtype, views=2)
            projector = Heads(parts, settings.projector, dtype, settings.projector_output_norm)
            return Chain([encoder, projector], dtype=dtype)

        self.online = branch()
        self.predictor = Heads([width] * len(parts), [*settings.predictor_hidden, width], dtype)
        self.target = None if settings.target_decay is None else branch()
        if self.target is not None:
            self.target.set_weights(self.online.get_weights())
            for variable in self.target.trainable_variables:
                variable.trainable = False
        self.built = True

    @property
    def encoder(self) -> Encoder:
        return self.online.stack[0]

    def loss(self, batch: Batch) -> Tensor:
        pixels = batch["pixels"]
        if "rows_of_pixels" in batch:
            pixels = ops.take(pixels, batch["rows_of_pixels"], axis=0)
        views = augment(pixels, batch, self.compute_dtype)
        online = self.online(views, training=True)
        target = online if self.target is None else self.target(views, training=True)
        other_view = ops.concatenate(ops.split(target, 2)[::-1])
        pair = self.predictor(online, training=True), other_view
        by_part = (ops.reshape(x, (-1, self.settings.projector[-1])) for x in pair)
        return 2 * ops.mean(byol_loss(*by_part))

    def after_update(self) -> None:
        decay = self.settings.target_decay
        if self.target is None or decay is None:
            return
        for online, target in zip(self.online.weights, self.target.weights, strict=True):
            if online.trainable:
                target.assign(decay * target + (1 - decay) * online)


def make_optimizer(settings: Optimization, steps: int) -> keras.optimizers.Optimizer:
    rate = float(settings.learning_rate)
    if (settings.schedule or {"adam": "constant", "sgd": "cosine"}[settings.optimizer]) == "cosine":
        rate = keras.optimizers.schedules.CosineDecay(rate, max(steps, 1))
    base = keras.optimizers.Adam if settings.optimizer == "adam" else keras.optimizers.SGD

    class Decayed(base):  # type: ignore[valid-type,misc]
        def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
            if settings.weight_decay:
                gradient = gradient + settings.weight_decay * variable
            super().update_step(gradient, variable, learning_rate)

    if settings.optimizer == "adam":
        return Decayed(rate, epsilon=1e-8)
    return Decayed(rate, momentum=float(settings.momentum))
