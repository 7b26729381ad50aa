"""IB-GAN (Jeon et al. 2021): the generator's input passes an information bottleneck.

The codes are the bottleneck's mean for the input that a second network reads from an image.
"""

from typing import TYPE_CHECKING

from disent_cl.methods.base import Count, Method, Strength, method

if TYPE_CHECKING:
    from disent_cl.methods.task import EncoderTask, Plan


@method("ib_gan", family="IB-GAN")
class IBGAN(Method):
    smallest_batch = 2
    unit_prior = True

    num_latent: Count = 10
    num_noise: Count = 16
    beta: Strength = 0.141
    generator_rate: Strength = 5e-5
    discriminator_rate: Strength = 1e-6
    noisy_steps: int = 100_000  # Over these, the noise on all images falls from 1 to 0.

    def task(self, plan: "Plan") -> "EncoderTask":
        from disent_cl.methods.ib_gan_task import IBGANTask

        return IBGANTask(plan, **vars(self))
