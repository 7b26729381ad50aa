"""Trains a Siamese model. A step depends only on the seed and its number, so runs can resume."""

import dataclasses
from collections.abc import Iterator

import keras
import numpy as np

from disent_cl import parallel
from disent_cl.data.feed import Feed
from disent_cl.engine import device
from disent_cl.engine.trainer import Batch, Trainer
from disent_cl.methods.settings import Siamese
from disent_cl.methods.siamese import SiameseTask, make_optimizer
from disent_cl.networks import augmentation
from disent_cl.networks.encoders import Encoder

STREAMED_BYTES_PER_CALL = 2**28


class SiameseTraining:
    def __init__(
        self, settings: Siamese, feed: Feed, steps: int, precision: str, on_gpu: bool | None = None
    ) -> None:
        """`on_gpu` forces the GPU's way of running: one compiled loop over resident images."""
        self.feed, self.steps = feed, steps
        if (
            precision == "auto"
            and callable(settings.backbone.architecture)
            and not device.gpu_bytes()
        ):
            precision = "float32"  # Keras's own layers get inexact bias gradients; see Linear.
        self.precision = device.resolve_precision(precision)
        if settings.backbone.imagenet_scaling is None:
            scaled = getattr(feed.data, "imagenet_scaling", False)
            backbone = dataclasses.replace(settings.backbone, imagenet_scaling=scaled)
            settings = dataclasses.replace(settings, backbone=backbone)
        self.settings = settings
        keras.utils.set_random_seed(feed.seed)
        self.task = SiameseTask(settings, self.precision)
        room = device.gpu_bytes() // 3 if on_gpu is None else on_gpu * STREAMED_BYTES_PER_CALL
        resident = {"pixels": feed.all_pixels()} if feed.total_bytes <= room else {}
        optimizer = make_optimizer(settings.optimization, steps)
        self.trainer = Trainer(self.task, optimizer, resident, on_gpu)
        self.steps_per_call = 100 if self.trainer.whole_loop else 5
        if not resident:
            limit = max(1, STREAMED_BYTES_PER_CALL // feed.batch_bytes)
            self.steps_per_call = min(self.steps_per_call, limit)

    def run(self, start: int = 0) -> Iterator[tuple[int, float]]:
        """Trains to the end, and yields the step count and the recent loss on the way."""
        starts = range(start, self.steps, self.steps_per_call)
        for first, batches in zip(starts, parallel.prefetch(self._batches, starts), strict=True):
            losses = self.trainer.train(batches)
            yield first + len(losses), float(losses.mean())

    def float32_encoder(self) -> Encoder:
        encoder = Encoder(self.settings.backbone)
        encoder.set_weights(self.task.encoder.get_weights())
        return encoder

    def _batches(self, first: int) -> Batch:
        batches = [
            self._batch(s) for s in range(first, min(first + self.steps_per_call, self.steps))
        ]
        return {key: np.stack([batch[key] for batch in batches]) for key in batches[0]}

    def _batch(self, step: int) -> Batch:
        rng = np.random.default_rng([self.feed.seed, step, 1])
        size = self.feed.data.observation_shape[0]
        choices = augmentation.draw(self.settings.augmentation, self.feed.batch_size, size, rng)
        if self.trainer.resident:
            return choices | {"rows_of_pixels": self.feed.rows(step).astype(np.int32)}
        return choices | {"pixels": self.feed.pixels(step)}
