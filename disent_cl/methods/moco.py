"""MoCo v2 (Chen et al. 2020): a query picks its own key among a queue of earlier ones."""

from typing import TYPE_CHECKING

from disent_cl.engine.lazy import Tensor, ops
from disent_cl.errors import ConfigError, require, require_count
from disent_cl.methods.base import Share, Temperature, Widths, method
from disent_cl.methods.two_view import TwoView
from disent_cl.methods.views import Layout, View, direction
from disent_cl.networks.settings import Head

if TYPE_CHECKING:
    from disent_cl.data.feed import Feed

USUAL_QUEUE, LONGEST_QUEUE = 65_536, 262_144


def moco_loss(query: Tensor, key: Tensor, queue: Tensor, *, temperature: float) -> Tensor:
    """The cross-entropy of the own key: [batch, dim] twice, [queue, dim] -> [batch]."""
    query = direction(query) / temperature
    own = ops.sum(query * direction(key), axis=1)
    others = ops.logsumexp(ops.matmul(query, ops.transpose(direction(queue))), axis=1)
    return ops.softplus(others - own)


@method("moco", family="MoCo v2")
class MoCo(TwoView):
    projector: Widths = (1000, 128)
    temperature: Temperature = 0.2
    target_decay: Share = 0.999
    queue_size: int | None = None  # None: the usual size, or a quarter of the images if fewer.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.queue_size is not None:
            require_count("moco.queue_size", self.queue_size, most=LONGEST_QUEUE)
        if self.backbone.has_batch_norm:
            raise ConfigError(
                "MoCo cannot train an encoder with batch norm, whose statistics give a query's key "
                "away. Bind backbone.norm = 'group', with the 'conv' or 'resnet50' architecture."
            )

    def check_data(self, feed: "Feed") -> None:
        super().check_data(feed)
        if self.queue_size is None:
            wanted = f"a number, since a quarter of {feed.num_images} images is too few"
            require(feed.num_images >= 16, "moco.queue_size", None, wanted)
        elif feed.stored:  # A longer queue would always hold an image's own key as a wrong one.
            wanted = f"None, or fewer than the {feed.num_images} training images"
            require(self.queue_size < feed.num_images, "moco.queue_size", self.queue_size, wanted)

    def layout(self, num_images: int) -> Layout:
        size = self.queue_size or min(USUAL_QUEUE, num_images // 4)
        head = Head(self.projector, batch_norm=False)
        return Layout(head, target_decay=self.target_decay, queue_size=size, one_way=True)

    def loss(self, first: View, second: View) -> Tensor:
        keys = second.target, second.queue
        return moco_loss(first.projection, *keys, temperature=self.temperature)
