"""The tasks of InfoGAN and InfoGAN-CR."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np
from keras import ops

from disent_cl.data.feed import Feed
from disent_cl.engine.device import Tensor
from disent_cl.engine.export import Signature
from disent_cl.engine.optimization import Adam
from disent_cl.engine.trainer import Batch, Update
from disent_cl.methods import adversarial, task
from disent_cl.networks import gans, spectral


class InfoGANTask(task.EncoderTask):
    """A step updates the discriminator, and then the generator twice, on the same latents."""

    def __init__(
        self,
        plan: task.Plan,
        num_latent: int,
        num_noise: int,
        information: float,
        generator_rate: float,
        discriminator_rate: float,
    ) -> None:
        super().__init__(plan, plan.precision)
        self.num_latent, self.num_noise, self.width = num_latent, num_noise, num_latent + num_noise
        self.information = information
        self.generator_rate, self.discriminator_rate = generator_rate, discriminator_rate
        self.make_encoder = partial(gans.info_encoder, plan.image_shape, num_latent)
        self.make_generator = partial(gans.info_generator, self.width, plan.image_shape[2])
        self.encoder = self.make_encoder(self.dtype_policy.name)
        self.critic = gans.info_critic()
        self.generator = self.make_generator(self.dtype_policy.name)

    def draw(self, feed: Feed, step: int, rng: np.random.Generator) -> Batch:
        """The codes come first in the latents, and then the noise."""
        latents = rng.uniform(-1, 1, (feed.batch_size, self.width)).astype(np.float32)
        return feed.batch(step) | {"latents": latents}

    def updates(self) -> list[Update]:
        judges = [*self.encoder.trainable_variables, *self.critic.trainable_variables]
        for_judges = Adam(self.discriminator_rate, beta1=0.5).make()
        for_generator = Adam(self.generator_rate, beta1=0.5).make()
        first = Update(self.discriminator_loss, judges, for_judges, "discriminator_loss")
        second = Update(self.generator_loss, self.generator.trainable_variables, for_generator)
        return [first, second, second]

    def after_update(self) -> None:
        spectral.iterate_all(self)

    def discriminator_loss(self, batch: Batch) -> Tensor:
        trunk, head = self.encoder.stack
        real = ops.cast(task.to_unit(task.pixels_of(batch)), self.compute_dtype)
        fake = ops.stop_gradient(self.generate(batch["latents"]))
        of_real, of_fake = ops.split(trunk(ops.concatenate([real, fake])), 2)
        loss = adversarial.discriminator_loss(self.critic(of_real), self.critic(of_fake))
        return loss + self._information_loss(head(of_fake), batch)

    def generator_loss(self, batch: Batch) -> Tensor:
        trunk, head = self.encoder.stack
        features = trunk(self.generate(batch["latents"]))
        loss = adversarial.generator_loss(self.critic(features))
        return loss + self._information_loss(head(features), batch)

    def generate(self, latents: Tensor) -> Tensor:
        return ops.sigmoid(self.generator(latents, training=True))

    def signatures(self) -> dict[str, Signature]:
        """The decoder's noise is 0."""
        encoder = task.in_float32(self.encoder, self.make_encoder)
        generator = task.in_float32(self.generator, self.make_generator)

        def decode(codes: Tensor) -> Tensor:
            return generator(ops.pad(codes, [(0, 0), (0, self.num_noise)]))

        return task.signatures_of(encoder, self.plan.image_shape, decode, self.num_latent)

    def _information_loss(self, guess: Tensor, batch: Batch) -> Tensor:
        codes = batch["latents"][:, : self.num_latent]
        return self.information * adversarial.guessing_loss(guess, codes)


class ContrastiveTask(InfoGANTask):
    def __init__(
        self, plan: task.Plan, contrast: float, contrast_share: float, **others: Any
    ) -> None:
        super().__init__(plan, **others)
        self.contrast, self.start = contrast, round(plan.steps * (1 - contrast_share))
        self.matcher = gans.info_matcher(plan.image_shape, self.num_latent, self.dtype_policy.name)

    def draw(self, feed: Feed, step: int, rng: np.random.Generator) -> Batch:
        """Each pair of latents shares its noise, and one code."""
        batch, codes = super().draw(feed, step, rng), self.num_latent
        pair = rng.uniform(-1, 1, (2, feed.batch_size, self.width)).astype(np.float32)
        shared, place = rng.integers(codes, size=feed.batch_size), np.arange(self.width)
        pair[1] = np.where((place == shared[:, None]) | (place >= codes), pair[0], pair[1])
        return batch | {"pair": pair, "shared": shared.astype(np.int32)}

    def updates(self) -> list[Update]:
        judges, generator, _ = super().updates()
        early, late = range(self.start), range(self.start, self.plan.steps)
        adam = Adam(self.discriminator_rate, beta1=0.5).make()
        variables = self.matcher.trainable_variables
        matcher = Update(self.matching_loss, variables, adam, "matching_loss", late)
        plain = dataclasses.replace(generator, steps=early)
        contrasted = dataclasses.replace(generator, loss=self.contrasted_loss, steps=late)
        return [matcher, judges, plain, plain, contrasted, contrasted]

    def matching_loss(self, batch: Batch) -> Tensor:
        images = [self.generate(batch["pair"][side]) for side in range(2)]
        logits = self.matcher(ops.concatenate(images, axis=3))
        losses = ops.sparse_categorical_crossentropy(batch["shared"], logits, from_logits=True)
        return ops.mean(losses)

    def contrasted_loss(self, batch: Batch) -> Tensor:
        return self.generator_loss(batch) + self.contrast * self.matching_loss(batch)
