"""FactorVAE's task: a VAE's, and a discriminator that tells its codes from shuffled ones."""

import numpy as np
from keras import ops

from disent_cl.data.feed import Feed
from disent_cl.engine.device import Tensor
from disent_cl.engine.optimization import Adam
from disent_cl.engine.trainer import Batch, Update
from disent_cl.methods.autoencoder_task import AutoencoderTask, Recipe
from disent_cl.methods.likelihoods import SURE
from disent_cl.methods.posteriors import Codes
from disent_cl.methods.task import Plan
from disent_cl.methods.vae_parts import Parts
from disent_cl.networks import autoencoders


class FactorVAETask(AutoencoderTask):
    """As in dlib, both updates follow from the codes of one forward pass."""

    def __init__(self, method: Recipe, parts: Parts, plan: Plan, gamma: float, adam: Adam) -> None:
        super().__init__(method, parts, plan)
        self.gamma, self.discriminator_adam, width = gamma, adam, parts.num_latent
        self.discriminator = autoencoders.discriminator(width, self.dtype_policy.name)
        self.samples = self.scratch("samples", (plan.batch_size, width))

    def draw(self, feed: Feed, step: int, rng: np.random.Generator) -> Batch:
        batch = super().draw(feed, step, rng)
        return batch | {"shuffle": rng.random(batch["noise"].shape).argsort(0).astype(np.int32)}

    def updates(self) -> list[Update]:
        variables, adam = self.discriminator.trainable_variables, self.discriminator_adam.make()
        second = Update(self.discriminator_loss, variables, adam, "discriminator_loss")
        return [*super().updates(), second]

    def regularizer(self, codes: Codes, training: bool) -> Tensor:
        if training:
            self.samples.assign(ops.stop_gradient(codes.sample))
        logits = self.discriminator(codes.sample)
        return codes.kl + self.gamma * ops.mean(logits[:, 0] - logits[:, 1])

    def discriminator_loss(self, batch: Batch) -> Tensor:
        drawn = ops.copy(self.samples)
        both = ops.concatenate([drawn, ops.take_along_axis(drawn, batch["shuffle"], axis=0)])
        of_drawn, of_shuffled = ops.split(ops.softmax(self.discriminator(both)), 2)
        right = ops.concatenate([of_drawn[:, 0], of_shuffled[:, 1]])
        return -ops.mean(ops.log(ops.clip(right, SURE, 1 - SURE)))
