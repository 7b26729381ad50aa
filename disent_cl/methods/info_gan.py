"""InfoGAN (Chen et al. 2016) and InfoGAN-CR (Lin et al. 2020), as the latter's authors train them.

The codes are what the discriminator's second head guesses of the generator's input.
"""

from typing import TYPE_CHECKING

from disent_cl.methods.base import Count, Method, Share, Strength, method

if TYPE_CHECKING:
    from disent_cl.methods.task import EncoderTask, Plan


@method("infogan")
class InfoGAN(Method):
    smallest_batch = 2

    num_latent: Count = 5
    num_noise: Count = 5
    information: Strength = 0.05
    generator_rate: Strength = 1e-3
    discriminator_rate: Strength = 2e-3

    def task(self, plan: "Plan") -> "EncoderTask":
        from disent_cl.methods.info_gan_task import InfoGANTask

        return InfoGANTask(plan, **vars(self))


@method("infogan_cr", family="InfoGAN-CR")
class InfoGANCR(InfoGAN):
    """In the last part of the run, a further network guesses which code two images share."""

    contrast: Strength = 2.0
    contrast_share: Share = 3 / 28

    @property
    def can_continue(self) -> bool:
        return False

    def task(self, plan: "Plan") -> "EncoderTask":
        from disent_cl.methods.info_gan_task import ContrastiveTask

        return ContrastiveTask(plan, **vars(self))
