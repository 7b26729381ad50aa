"""The task that all VAEs share."""

from typing import Any, ClassVar, Protocol

import numpy as np
from keras import ops

from disent_cl.data.feed import Feed
from disent_cl.engine.device import Tensor
from disent_cl.engine.export import Signature
from disent_cl.engine.trainer import Batch, Update
from disent_cl.methods import task
from disent_cl.methods.likelihoods import reconstruction_loss
from disent_cl.methods.posteriors import Codes
from disent_cl.methods.vae_parts import Parts
from disent_cl.networks import autoencoders


class Recipe(Protocol):
    """What the task needs of an `Autoencoder`."""

    reconstruction_weight: ClassVar[float]

    def draw(self, feed: Feed, step: int, rng: np.random.Generator) -> Batch: ...

    def posterior(self, mean: Tensor, logvar: Tensor, batch: Batch) -> tuple[Tensor, Tensor]: ...

    def regularizer(self, codes: Codes) -> Tensor: ...


class AutoencoderTask(task.EncoderTask):
    steps_per_row = 25
    evaluated = ("loss", "reconstruction_loss", "elbo", "regularizer", "kl_loss")

    def __init__(self, method: Recipe, parts: Parts, plan: task.Plan) -> None:
        super().__init__(plan, task.precision_for(parts.backbone, plan.precision))
        self.method, self.parts = method, parts
        self.encoder = self._make_encoder(self.dtype_policy.name)
        self.decoder = self._make_decoder(self.dtype_policy.name)
        self.terms = self.scratch("terms", (len(self.evaluated),))

    def draw(self, feed: Feed, step: int, rng: np.random.Generator) -> Batch:
        batch = self.method.draw(feed, step, rng)
        count = len(batch["pixels" if "pixels" in batch else "rows_of_pixels"])
        noise = rng.standard_normal((count, self.parts.num_latent), np.float32)
        return batch | {"noise": noise, "step": np.float32(min(step, self.plan.steps))}

    def updates(self) -> list[Update]:
        variables = [*self.encoder.trainable_variables, *self.decoder.trainable_variables]
        return [Update(self.loss, variables, self.parts.adam.make())]

    def loss(self, batch: Batch) -> Tensor:
        terms = self._terms(batch, training=True)
        self.terms.assign(ops.stop_gradient(ops.stack(terms)))
        return terms[0]

    def predict(self, batch: Batch) -> Tensor:
        return ops.stack(self._terms(batch, training=False))

    def watched(self) -> dict[str, float]:
        terms = dict(zip(self.evaluated, self.terms.numpy().tolist(), strict=True))
        return {key: terms[key] for key in ("reconstruction_loss", "elbo")}

    def regularizer(self, codes: Codes, training: bool) -> Tensor:
        return self.method.regularizer(codes)

    def signatures(self) -> dict[str, Signature]:
        encoder = task.in_float32(self.encoder, self._make_encoder)
        decoder = task.in_float32(self.decoder, self._make_decoder)
        return task.signatures_of(encoder, self.plan.image_shape, decoder, self.parts.num_latent)

    def _terms(self, batch: Batch, training: bool) -> list[Tensor]:
        """In the order of `evaluated`."""
        images, parts = task.to_unit(task.pixels_of(batch)), self.parts
        mean, logvar = self.encoder(images, training=training)
        mean, logvar = self.method.posterior(mean, logvar, batch)
        codes = Codes(mean, logvar, mean + ops.exp(logvar / 2) * batch["noise"], batch["step"])
        likelihood = parts.likelihood, parts.activation, parts.subtract_entropy
        error = ops.mean(reconstruction_loss(images, self.decoder(codes.sample), *likelihood))
        regularizer, kl = self.regularizer(codes, training), codes.kl
        loss = self.method.reconstruction_weight * error + regularizer
        return [loss, error, -error - kl, regularizer, kl]

    def _make_encoder(self, dtype: str) -> Any:
        parts, shape = self.parts, self.plan.image_shape
        return autoencoders.encoder(parts.encoder, shape, parts.num_latent, parts.backbone, dtype)

    def _make_decoder(self, dtype: str) -> Any:
        parts = self.parts
        return autoencoders.decoder(parts.decoder, self.plan.image_shape, parts.num_latent, dtype)
