"""Variational autoencoders. Each is a regulariser of the codes, on one shared task."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from disent_cl.engine.lazy import Tensor, ops
from disent_cl.methods import base, vae_parts

if TYPE_CHECKING:
    from numpy.random import Generator

    from disent_cl.data.feed import Feed
    from disent_cl.methods.task import EncoderTask, Plan


def gaussian_kl(mean: Tensor, logvar: Tensor) -> Tensor:
    """The divergence from a unit normal: [batch, codes] twice -> [batch]."""
    return ops.sum(ops.exp(logvar) - 1 - logvar + ops.square(mean), axis=1) / 2


@dataclass(frozen=True)
class Codes:
    """A batch's posteriors and one sample of each, as float32 [batch, codes]."""

    mean: Tensor
    logvar: Tensor
    sample: Tensor
    step: Tensor  # How many steps came before.

    @property
    def kl(self) -> Tensor:
        return ops.mean(gaussian_kl(self.mean, self.logvar))


@dataclass(frozen=True, kw_only=True)
class Autoencoder(base.Method):
    family: ClassVar[str] = "VAE"
    unit_prior: ClassVar[bool] = True
    reconstruction_weight: ClassVar[float] = 1

    parts: vae_parts.Parts = base.elsewhere(vae_parts.parts)

    def regularizer(self, codes: Codes) -> Tensor:
        """What is added to the mean reconstruction loss."""
        raise NotImplementedError

    def draw(self, feed: "Feed", step: int, rng: "Generator") -> dict[str, Any]:
        """A step's images. Of pairs, all first images come before all second ones."""
        return feed.batch(step)

    def posterior(self, mean: Tensor, logvar: Tensor, batch: dict[str, Any]) -> tuple[Any, Any]:
        """What is sampled and regularised, given what the encoder says."""
        return mean, logvar

    def task(self, plan: "Plan") -> "EncoderTask":
        from disent_cl.methods.autoencoder_task import AutoencoderTask

        return AutoencoderTask(self, plan)
