"""An energy-based model: the unconditional ICE-BeeM (Khemakhem et al. 2020).

The codes are the energy network's bottleneck, and it learns by denoising score matching.
"""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from disent_cl.errors import require_between
from disent_cl.methods.base import Count, Method, Strength, method

if TYPE_CHECKING:
    from disent_cl.methods.task import EncoderTask, Plan


@method("ebm")
class EBM(Method):
    num_latent: Count = 20
    noise: Annotated[float, partial(require_between, low=1e-6, high=10)] = 0.01
    learning_rate: Strength = 1e-3

    def task(self, plan: "Plan") -> "EncoderTask":
        from disent_cl.methods.ebm_task import EBMTask

        return EBMTask(plan, **vars(self))
