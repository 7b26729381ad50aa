"""dlib's VAEs as methods. Their gin names and their settings' names stay dlib's."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from disent_cl.engine.lazy import Tensor, ops
from disent_cl.engine.optimization import Adam
from disent_cl.methods import base, vae_parts
from disent_cl.methods.autoencoder import Autoencoder
from disent_cl.methods.base import Strength
from disent_cl.methods.posteriors import Codes
from disent_cl.methods.views import off_diagonal_squares

if TYPE_CHECKING:
    from disent_cl.methods.task import EncoderTask, Plan


@dataclass(frozen=True, kw_only=True)
class BetaVAE(Autoencoder):
    """Higgins et al. 2017."""

    name = "vae"
    beta: Strength

    def regularizer(self, codes: Codes) -> Tensor:
        return self.beta * codes.kl


@dataclass(frozen=True, kw_only=True)
class AnnealedVAE(Autoencoder):
    """Burgess et al. 2018: the divergence is held to a capacity that grows."""

    name = "annealed_vae"
    gamma: Strength
    c_max: Strength
    iteration_threshold: Strength

    def regularizer(self, codes: Codes) -> Tensor:
        progress = ops.minimum(codes.step / max(self.iteration_threshold, 1e-9), 1.0)
        return self.gamma * ops.abs(codes.kl - self.c_max * progress)


@dataclass(frozen=True, kw_only=True)
class DIPVAE(Autoencoder):
    """Kumar et al. 2018: the covariance of the means (i) or of the samples (ii) nears identity."""

    name = "dip_vae"
    lambda_od: Strength
    lambda_d_factor: Strength
    dip_type: str = "i"

    def regularizer(self, codes: Codes) -> Tensor:
        centred = codes.mean - ops.mean(codes.mean, axis=0)
        covariance = ops.matmul(ops.transpose(centred), centred) / centred.shape[0]
        variances = ops.mean(ops.square(centred), axis=0)
        if self.dip_type == "ii":
            variances = variances + ops.mean(ops.exp(codes.logvar), axis=0)
        on_diagonal = self.lambda_d_factor * ops.sum(ops.square(variances - 1))
        return codes.kl + self.lambda_od * (off_diagonal_squares(covariance) + on_diagonal)


def total_correlation(codes: Codes) -> Tensor:
    """Up to a constant, with the batch's posteriors standing for those of all images."""
    distances = ops.square(codes.sample[:, None] - codes.mean) / ops.exp(codes.logvar)
    densities = -(distances + codes.logvar + math.log(math.tau)) / 2  # [samples, images, codes]
    joint = ops.logsumexp(ops.sum(densities, axis=2), axis=1)
    return ops.mean(joint - ops.sum(ops.logsumexp(densities, axis=1), axis=1))


@dataclass(frozen=True, kw_only=True)
class BetaTCVAE(Autoencoder):
    """Chen et al. 2018."""

    name = "beta_tc_vae"
    beta: Strength

    def regularizer(self, codes: Codes) -> Tensor:
        return codes.kl + (self.beta - 1) * total_correlation(codes)


def _discriminators_adam() -> Adam:
    vae_parts.chosen("discriminator.discriminator_fn", ["fc_discriminator"])
    return vae_parts.adam("discriminator_optimizer")


@dataclass(frozen=True, kw_only=True)
class FactorVAE(Autoencoder):
    """Kim and Mnih 2018: a discriminator estimates the total correlation."""

    name = "factor_vae"
    gamma: Strength
    discriminator_adam: Adam = base.elsewhere(_discriminators_adam)

    def task(self, plan: "Plan") -> "EncoderTask":
        from disent_cl.methods.factor_vae_task import FactorVAETask

        return FactorVAETask(self, self.parts, plan, self.gamma, self.discriminator_adam)


BY_DLIBS_CLASS = {cls.__name__: cls for cls in (BetaVAE, AnnealedVAE, DIPVAE, BetaTCVAE, FactorVAE)}
