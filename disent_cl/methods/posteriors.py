"""What a VAE's regulariser gets."""

from dataclasses import dataclass

from disent_cl.engine.lazy import Tensor, ops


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
