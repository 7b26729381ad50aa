"""The task that all two-view methods share."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from disent_cl.data.feed import Feed
from disent_cl.engine.device import Tensor
from disent_cl.engine.export import Signature
from disent_cl.engine.layers import Chain
from disent_cl.engine.optimization import Optimization
from disent_cl.engine.trainer import Batch, Update
from disent_cl.methods.task import EncoderTask, Plan, pixels_of, precision_for, signatures_of
from disent_cl.methods.views import Layout, View
from disent_cl.networks import augmentation
from disent_cl.networks.encoders import Encoder
from disent_cl.networks.heads import Heads
from disent_cl.networks.settings import Augmentation, Backbone


class TwoViewTask(EncoderTask):
    """Each of the backbone's parts has heads of its own, and the loss is their mean."""

    def __init__(
        self,
        compare: Callable[[View, View], Tensor],
        layout: Layout,
        backbone: Backbone,
        views: Augmentation,
        optimization: Optimization,
        plan: Plan,
    ) -> None:
        super().__init__(plan, precision_for(backbone, plan.precision))
        dtype = self.dtype_policy.name
        if backbone.imagenet_scaling is None:
            backbone = dataclasses.replace(backbone, imagenet_scaling=plan.imagenet_scaling)
        self.compare, self.layout, self.backbone, self.views = compare, layout, backbone, views
        self.optimization = optimization
        parts, width = backbone.parts, layout.projector.widths[-1]
        views_at_once = 1 if layout.one_way else 2

        def branch() -> list[Any]:
            encoder = Encoder(backbone, dtype, views_at_once)
            return [encoder, Heads(parts, layout.projector, dtype, views_at_once)]

        # Checkpoints of format version 1 hold the parts in this order.
        self.encoder, self.projector = branch()
        self.predictor = self.target = self.queue = None
        if layout.predictor:
            self.predictor = Heads([width] * len(parts), layout.predictor, dtype, views_at_once)
        if layout.target_decay is not None:
            self.target = Chain(branch(), dtype=dtype)
            for variable in self.target.trainable_variables:
                variable.trainable = False
        if layout.queue_size:
            shape = (layout.queue_size, width * len(parts))
            self.queue = self.add_weight(
                shape, "random_normal", trainable=False, autocast=False, name="queue"
            )
        self.after_loading()
        self.built = True

    def draw(self, feed: Feed, step: int, rng: np.random.Generator) -> Batch:
        size = self.plan.image_shape[0]
        return augmentation.draw(self.views, feed.batch_size, size, rng) | feed.batch(step)

    def updates(self) -> list[Update]:
        optimizer = self.optimization.make(self.plan.steps)
        return [Update(self.loss, self.trainable_variables, optimizer)]

    def loss(self, batch: Batch) -> Tensor:
        first, second = self._outputs(batch)
        if self.queue is not None:
            second["queue"] = earlier = ops.copy(self.queue)
            self.queue.assign(ops.concatenate([second["target"], earlier])[: earlier.shape[0]])
        pairs = zip(self._by_part(first), self._by_part(second), strict=True)
        return ops.mean(ops.stack([self.compare(*pair) for pair in pairs]))

    def after_update(self) -> None:
        decay = self.layout.target_decay
        if decay is None:
            return
        for online, target in self._followed():
            if online.trainable:
                target.assign(decay * target + (1 - decay) * online)

    def after_loading(self) -> None:
        for online, target in self._followed():
            target.assign(online)

    def signatures(self) -> dict[str, Signature]:
        encoder = Encoder(self.backbone)
        encoder.set_weights(self.encoder.get_weights())
        return signatures_of(encoder, self.plan.image_shape)

    def provenance(self) -> dict[str, Any]:
        chosen = {"precision": self.precision, "imagenet_scaling": self.backbone.imagenet_scaling}
        return chosen | ({"queue_size": self.layout.queue_size} if self.layout.queue_size else {})

    def _outputs(self, batch: Batch) -> tuple[Batch, Batch]:
        """The fields of each `View`, with the parts side by side."""
        views = augmentation.augment(pixels_of(batch), batch, self.compute_dtype)
        for_online, for_target = ops.split(views, 2) if self.layout.one_way else (views, views)
        projection = self.projector(self.encoder(for_online, training=True), training=True)
        target = self.target(for_target, training=True) if self.target else projection
        prediction = self.predictor(projection, training=True) if self.predictor else projection
        online = {"projection": projection, "prediction": prediction}
        online = {key: ops.cast(x, "float32") for key, x in online.items()}
        fixed = {"target": ops.cast(ops.stop_gradient(target), "float32")}
        if self.layout.one_way:
            return online, fixed
        first, second = _split(online | fixed, 2, axis=0)
        return first, second

    def _by_part(self, outputs: Batch) -> list[View]:
        return [View(**part) for part in _split(outputs, len(self.backbone.parts), axis=1)]

    def _followed(self) -> list[tuple[Tensor, Tensor]]:
        """Each weight of the encoder and the projector, with the target's copy of it."""
        online = [*self.encoder.weights, *self.projector.weights]
        return list(zip(online, self.target.weights, strict=True)) if self.target else []


def _split(tensors: Batch, count: int, axis: int) -> list[Batch]:
    pieces = {key: ops.split(x, count, axis) for key, x in tensors.items()}
    return [{key: pieces[key][index] for key in pieces} for index in range(count)]
