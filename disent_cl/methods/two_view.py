"""Methods that compare two augmented views of each image. Each is a loss and its heads."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from disent_cl.engine.lazy import Tensor
from disent_cl.engine.optimization import Optimization
from disent_cl.errors import DataError
from disent_cl.methods import base
from disent_cl.methods.views import Layout, View
from disent_cl.networks.settings import Augmentation, Backbone, Head

if TYPE_CHECKING:
    from disent_cl.data.feed import Feed
    from disent_cl.methods.task import EncoderTask, Plan


@dataclass(frozen=True, kw_only=True)
class TwoView(base.Method):
    smallest_batch: ClassVar[int] = 2

    projector: base.Widths = (2048, 128)
    backbone: Backbone = field(default_factory=base.backbone)
    augmentation: Augmentation = field(default_factory=base.augmentation)
    optimization: Optimization = field(default_factory=base.optimization)

    def loss(self, first: View, second: View) -> Tensor:
        """One number, or several whose mean counts."""
        raise NotImplementedError

    def layout(self, num_images: int) -> Layout:
        return Layout(Head(self.projector))

    @property
    def can_continue(self) -> bool:
        return not self.optimization.is_cosine

    def check_data(self, feed: "Feed") -> None:
        shape = list(feed.data.observation_shape)
        if shape not in ([64, 64, 1], [64, 64, 3]):
            raise DataError(f"The images have shape {shape}. {self.family} needs 64 x 64 x 1 or 3.")

    def task(self, plan: "Plan") -> "EncoderTask":
        from disent_cl.methods.two_view_task import TwoViewTask

        layout = self.layout(plan.num_images)
        shared = self.backbone, self.augmentation, self.optimization
        return TwoViewTask(self.loss, layout, *shared, plan)
