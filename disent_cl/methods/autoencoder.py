"""Variational autoencoders. Each is a regulariser of the codes, on one shared task."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from disent_cl.engine.lazy import Tensor
from disent_cl.methods import base, vae_parts
from disent_cl.methods.posteriors import Codes

if TYPE_CHECKING:
    from numpy.random import Generator

    from disent_cl.data.feed import Feed
    from disent_cl.methods.task import EncoderTask, Plan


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

        return AutoencoderTask(self, self.parts, plan)
