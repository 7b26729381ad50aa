"""BYOL (Grill et al. 2020): predict a moving average's projection of the other view."""

from disent_cl.engine.lazy import Tensor, ops
from disent_cl.methods.base import Share, Widths, method
from disent_cl.methods.two_view import TwoView
from disent_cl.methods.views import Layout, View, direction
from disent_cl.networks.settings import Head


def byol_loss(prediction: Tensor, target: Tensor) -> Tensor:
    """Twice the cosine distance: [batch, dim] twice -> [batch], in [0, 4]."""
    return 2 - 2 * ops.sum(direction(prediction) * direction(target), axis=-1)


def both_ways(first: View, second: View) -> Tensor:
    return byol_loss(first.prediction, second.target) + byol_loss(second.prediction, first.target)


@method("byol")
class BYOL(TwoView):
    projector: Widths = (4096, 256)
    predictor_hidden: Widths = (4096,)
    target_decay: Share = 0.99

    def layout(self, num_images: int) -> Layout:
        predictor = Head([*self.predictor_hidden, self.projector[-1]])
        return Layout(Head(self.projector), predictor, self.target_decay)

    def loss(self, first: View, second: View) -> Tensor:
        return both_ways(first, second)
