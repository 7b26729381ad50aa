"""IB-GAN's task."""

from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from disent_cl.data.feed import Feed
from disent_cl.engine.device import Tensor, fused
from disent_cl.engine.export import Signature
from disent_cl.engine.layers import Chain
from disent_cl.engine.trainer import Batch, Update
from disent_cl.methods import adversarial, task
from disent_cl.methods.posteriors import gaussian_kl
from disent_cl.networks import gans


class IBGANTask(task.EncoderTask):
    """Both updates follow from the images of one forward pass. Images are in [-1, 1]."""

    def __init__(
        self,
        plan: task.Plan,
        num_latent: int,
        num_noise: int,
        beta: float,
        generator_rate: float,
        discriminator_rate: float,
        noisy_steps: int,
    ) -> None:
        super().__init__(plan, plan.precision)
        self.num_latent, self.num_noise = num_latent, num_noise
        self.beta, self.noisy_steps = beta, noisy_steps
        self.generator_rate, self.discriminator_rate = generator_rate, discriminator_rate
        shape, dtype = plan.image_shape, self.dtype_policy.name
        self.make_generator = partial(gans.ib_generator, num_latent, shape[2])
        self.encoder, self.generator = self.make_encoder(dtype), self.make_generator(dtype)
        self.discriminator = gans.ib_reader(shape, 1, hidden_layers=0, dtype=dtype)
        self.fakes = self.scratch("fakes", (plan.batch_size, *shape))

    def make_encoder(self, dtype: str) -> Chain:
        noise, codes = self.num_noise, self.num_latent
        reader = gans.ib_reader(self.plan.image_shape, noise, hidden_layers=1, dtype=dtype)
        return Chain([reader, gans.ib_bottleneck(noise, codes)], dtype=dtype)

    def draw(self, feed: Feed, step: int, rng: np.random.Generator) -> Batch:
        def normal(*shape: int) -> np.ndarray:
            return rng.standard_normal((feed.batch_size, *shape), np.float32)

        deviation = max(0, 1 - step / self.noisy_steps) if self.noisy_steps else 0
        latents = {"input": normal(self.num_noise), "noise": normal(self.num_latent)}
        grain = {
            f"on_{kind}": deviation * normal(*self.plan.image_shape) for kind in ("real", "fake")
        }
        return feed.batch(step) | latents | grain

    def updates(self) -> list[Update]:
        makers = [*self.encoder.trainable_variables, *self.generator.trainable_variables]
        judges = self.discriminator.trainable_variables
        return [
            Update(self.generator_loss, makers, _rmsprop(self.generator_rate)),
            Update(
                self.discriminator_loss,
                judges,
                _rmsprop(self.discriminator_rate),
                "discriminator_loss",
            ),
        ]

    def generator_loss(self, batch: Batch) -> Tensor:
        reader, bottleneck = self.encoder.stack
        mean, logvar = bottleneck(batch["input"])
        logits = self.generator(mean + ops.exp(logvar / 2) * batch["noise"], training=True)
        fake = _grainy(ops.tanh(ops.cast(logits, "float32")), batch["on_fake"])
        self.fakes.assign(ops.stop_gradient(fake))
        return (
            adversarial.generator_loss(self.discriminator(fake, training=True))
            + adversarial.guessing_loss(reader(fake, training=True), batch["input"])
            + self.beta * ops.mean(gaussian_kl(mean, logvar))
        )

    def discriminator_loss(self, batch: Batch) -> Tensor:
        real = _grainy(2 * task.to_unit(task.pixels_of(batch)) - 1, batch["on_real"])
        logits = (self.discriminator(x, training=True) for x in (real, ops.copy(self.fakes)))
        return adversarial.discriminator_loss(*logits)

    def signatures(self) -> dict[str, Signature]:
        encoder = task.in_float32(self.encoder, self.make_encoder)
        generator = task.in_float32(self.generator, self.make_generator)
        return task.signatures_of(
            lambda images: encoder(2 * images - 1),
            self.plan.image_shape,
            lambda codes: 2 * generator(codes),  # Its sigmoid is the tanh, moved to [0, 1].
            self.num_latent,
        )


@fused
def _grainy(images: Tensor, noise: Tensor) -> Tensor:
    return ops.clip(images + noise, -1, 1)


def _rmsprop(rate: float) -> Any:
    """PyTorch's, which adds its epsilon outside the root."""
    return keras.optimizers.RMSprop(float(rate), rho=0.99, momentum=0.9, epsilon=1e-16)
