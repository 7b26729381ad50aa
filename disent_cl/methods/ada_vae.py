"""Ada-GVAE and Ada-ML-VAE (Locatello et al. 2020): a pair shares the codes that hardly differ.

The gin names are those of dlib's Git repository.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import gin
import numpy as np

from disent_cl.data import pairs
from disent_cl.engine.lazy import Tensor, ops
from disent_cl.errors import is_count, require, require_between
from disent_cl.methods.autoencoder import Autoencoder
from disent_cl.methods.base import elsewhere, method
from disent_cl.methods.posteriors import Codes

if TYPE_CHECKING:
    from disent_cl.data.feed import Feed


@gin.configurable
def dynamics(k: int = gin.REQUIRED) -> int:
    """How many factors half of the pairs redraw; -1 draws that number too."""
    require(k == -1 or is_count(k), "dynamics.k", k, "-1, or a number of factors")
    return k


@gin.configurable
def group_vae(beta: float = gin.REQUIRED) -> float:
    require_between("group_vae.beta", beta, 0)
    return beta


@gin.configurable
def mlvae(beta: float = gin.REQUIRED) -> float:
    require_between("mlvae.beta", beta, 0)
    return beta


@gin.configurable
def weak_loss(loss_fn: Any = None) -> None:
    """dlib's configs may bind it, and no model reads it."""


def hardly_differ(means: Tensor, variances: Tensor) -> Tensor:
    """Where a one-sided divergence is below the middle of the pair's range of them.

    [2, pairs, codes] twice -> [pairs, codes].
    """
    ratio = variances[0] / variances[1]
    divergence = ratio - 1 - ops.log(ratio) + ops.square(means[0] - means[1]) / variances[1]
    ends = ops.min(divergence, axis=1, keepdims=True), ops.max(divergence, axis=1, keepdims=True)
    return divergence < sum(ends) / 2


@dataclass(frozen=True, kw_only=True)
class Paired(Autoencoder):
    """A batch holds as many pairs as its size says."""

    weakly_supervised = True
    is_told_the_factor: ClassVar[bool] = False  # Then the code of that number alone is not shared.

    beta: float
    k: int = elsewhere(dynamics)

    def shared(self, means: Tensor, variances: Tensor) -> tuple[Tensor, Tensor]:
        """[2, pairs, codes] twice -> [pairs, codes] twice."""
        raise NotImplementedError

    def check_data(self, feed: "Feed") -> None:
        super().check_data(feed)
        pairs.require_grid(feed.data, self.family)
        factors, width = feed.data.num_factors, self.parts.num_latent
        require(self.k <= factors, "dynamics.k", self.k, f"-1, or at most the {factors} factors")
        if self.is_told_the_factor:
            require(width >= factors, "encoder.num_latent", width, f"at least {factors}")

    def draw(self, feed: "Feed", step: int, rng: np.random.Generator) -> dict[str, Any]:
        sizes, most = feed.data.factors_num_values, None if self.k == -1 else self.k
        first, second, factor = pairs.redrawn(sizes, feed.batch_size, most, rng)
        images = feed.batch_with(np.concatenate([first, second]), rng)
        return images | {"factor": factor.astype(np.int32)}

    def posterior(self, mean: Tensor, logvar: Tensor, batch: dict[str, Any]) -> tuple[Any, Any]:
        width = self.parts.num_latent
        means, logvars = (ops.reshape(x, (2, -1, width)) for x in (mean, logvar))
        variances = ops.exp(logvars)
        if self.is_told_the_factor:
            is_shared = ops.not_equal(batch["factor"][:, None], ops.arange(width, dtype="int32"))
        else:
            is_shared = hardly_differ(means, variances)
        common_mean, common_variance = self.shared(means, variances)
        means = ops.where(is_shared, common_mean, means)
        logvars = ops.where(is_shared, ops.log(common_variance), logvars)
        return ops.reshape(means, (-1, width)), ops.reshape(logvars, (-1, width))

    def regularizer(self, codes: Codes) -> Tensor:
        return self.beta * codes.kl


@method("group_vae_argmax", family="Ada-GVAE")
class AdaGVAE(Paired):
    beta: float = elsewhere(group_vae)

    def shared(self, means: Tensor, variances: Tensor) -> tuple[Tensor, Tensor]:
        return ops.mean(means, axis=0), ops.mean(variances, axis=0)


@method("mlvae_argmax", family="Ada-ML-VAE")
class AdaMLVAE(Paired):
    beta: float = elsewhere(mlvae)

    def shared(self, means: Tensor, variances: Tensor) -> tuple[Tensor, Tensor]:
        """The variance is twice that of the two normals' product, as in dlib."""
        variance = 1 / ops.mean(1 / variances, axis=0)
        return variance * ops.mean(means / variances, axis=0), variance


@method("group_vae_labels", family="GVAE")
class GVAE(AdaGVAE):
    is_told_the_factor = True


@method("mlvae_labels", family="ML-VAE")
class MLVAE(AdaMLVAE):
    is_told_the_factor = True
