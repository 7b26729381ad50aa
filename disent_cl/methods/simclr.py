"""SimCLR (Chen et al. 2020): each view picks its partner among all other views of the batch."""

from disent_cl.engine.lazy import Tensor, ops
from disent_cl.methods.base import Temperature, Widths, method
from disent_cl.methods.two_view import TwoView
from disent_cl.methods.views import View, direction


def simclr_loss(first: Tensor, second: Tensor, *, temperature: float) -> Tensor:
    """The cross-entropy of each view's choice: [batch, dim] twice -> [2 * batch]."""
    first, second = direction(first), direction(second)
    views, partners = ops.concatenate([first, second]), ops.concatenate([second, first])
    logits = ops.matmul(views, ops.transpose(views)) / temperature
    others = logits - 1e9 * ops.eye(views.shape[0])
    return ops.logsumexp(others, axis=1) - ops.sum(views * partners, axis=1) / temperature


@method("simclr")
class SimCLR(TwoView):
    projector: Widths = (2048, 128)
    temperature: Temperature = 0.5

    def loss(self, first: View, second: View) -> Tensor:
        return simclr_loss(first.projection, second.projection, temperature=self.temperature)
