"""The EBM's task."""

import math

import numpy as np
from keras import ops

from disent_cl.data.feed import Feed
from disent_cl.engine import device
from disent_cl.engine.device import Tensor
from disent_cl.engine.export import Signature
from disent_cl.engine.layers import Linear
from disent_cl.engine.optimization import Adam
from disent_cl.engine.trainer import Batch, Update
from disent_cl.errors import require
from disent_cl.methods import task
from disent_cl.networks import autoencoders, gans
from disent_cl.networks.kit import Kit

DROPOUT = 0.1


class EBMTask(task.EncoderTask):
    """It sees three channels, also of grey images."""

    def __init__(
        self, plan: task.Plan, num_latent: int, noise: float, learning_rate: float
    ) -> None:
        wanted = "'float32' or 'auto', since the EBM's noise is finer than bfloat16"
        require(plan.precision != "bfloat16", "model.precision", plan.precision, wanted)
        super().__init__(plan, "float32")
        self.num_latent, self.noise, self.learning_rate = num_latent, noise, learning_rate
        self.shape, width = (*plan.image_shape[:2], 3), num_latent
        kit = Kit("float32", gans.NORMAL)
        stack = [*autoencoders.slow_vae_trunk(kit, 3), kit.dense(autoencoders.FEATURES, width)]
        self.encoder = kit.chain(self.shape, stack)
        self.hidden, self.last = Linear(width, width), Linear(width, math.prod(self.shape))

    def draw(self, feed: Feed, step: int, rng: np.random.Generator) -> Batch:
        shape = (feed.batch_size, *self.shape)
        kept = rng.random((feed.batch_size, self.num_latent)) >= DROPOUT
        return feed.batch(step) | {
            "within_level": rng.random(shape, np.float32),
            "noise": self.noise * rng.standard_normal(shape, np.float32),
            "dropout": np.float32(kept / (1 - DROPOUT)),
        }

    def updates(self) -> list[Update]:
        return [Update(self.loss, self.trainable_variables, Adam(self.learning_rate).make())]

    def energy(self, images: Tensor, dropout: Tensor) -> Tensor:
        """The sum of the last layer's outputs, without their biases, which have no gradient."""
        hidden = ops.leaky_relu(self.hidden(self.encoder(images) * dropout), 0.1)
        return ops.matmul(hidden, ops.sum(self.last.kernel, axis=1, keepdims=True))

    def loss(self, batch: Batch) -> Tensor:
        """As in its authors' code, squares are summed over each row and averaged otherwise."""
        images = (ops.cast(task.pixels_of(batch), "float32") + batch["within_level"]) / 256
        noisy = images + batch["noise"]
        slope = device.input_gradient(lambda x: self.energy(x, batch["dropout"]), noisy)
        residual = batch["noise"] - self.noise**2 * slope
        return ops.mean(ops.sum(ops.square(residual), axis=2)) / 2

    def signatures(self) -> dict[str, Signature]:
        return task.signatures_of(self.encoder, self.plan.image_shape)
