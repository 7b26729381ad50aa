"""Methods that compare two augmented views of each image. Each is a loss and its heads."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from disent_cl.engine.lazy import Tensor
from disent_cl.engine.optimization import Optimization
from disent_cl.methods import base
from disent_cl.methods.views import Layout, View
from disent_cl.networks.settings import Augmentation, Backbone, Head

if TYPE_CHECKING:
    from disent_cl.methods.task import EncoderTask, Plan


@dataclass(frozen=True, kw_only=True)
class TwoView(base.Method):
    smallest_batch: ClassVar[int] = 2

    projector: base.Widths = (2048, 128)
    backbone: Backbone = base.elsewhere(base.backbone)
    augmentation: Augmentation = base.elsewhere(base.augmentation)
    optimization: Optimization = base.elsewhere(base.optimization)

    def loss(self, first: View, second: View) -> Tensor:
        """One number, or several whose mean counts."""
        raise NotImplementedError

    def layout(self, num_images: int) -> Layout:
        return Layout(Head(self.projector))

    @property
    def can_continue(self) -> bool:
        return not self.optimization.is_cosine

    def task(self, plan: "Plan") -> "EncoderTask":
        from disent_cl.methods.two_view_task import TwoViewTask

        layout = self.layout(plan.num_images)
        shared = self.backbone, self.augmentation, self.optimization
        return TwoViewTask(self.loss, layout, *shared, plan)
