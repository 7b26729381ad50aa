"""Barlow Twins (Zbontar et al. 2021): bring the views' cross-correlation towards the identity."""

from disent_cl.engine.lazy import Tensor, ops
from disent_cl.methods.base import Strength, Widths, method
from disent_cl.methods.two_view import TwoView
from disent_cl.methods.views import View, off_diagonal_squares


def barlow_twins_loss(first: Tensor, second: Tensor, *, redundancy: float) -> Tensor:
    """[batch, dim] twice -> a sum over outputs, so its balance depends on their number."""
    first, second = _standardized(first), _standardized(second)
    correlation = ops.matmul(ops.transpose(first), second / first.shape[0])
    disagreement = ops.sum(ops.square(1 - ops.mean(first * second, axis=0)))
    return disagreement + redundancy * off_diagonal_squares(correlation)


def _standardized(x: Tensor) -> Tensor:
    x = x - ops.mean(x, axis=0)
    return x * ops.rsqrt(ops.mean(ops.square(x), axis=0) + 1e-5)


@method("barlow_twins", family="Barlow Twins")
class BarlowTwins(TwoView):
    projector: Widths = (2048, 2048, 2048)
    redundancy: Strength = 0.0051

    def loss(self, first: View, second: View) -> Tensor:
        return barlow_twins_loss(first.projection, second.projection, redundancy=self.redundancy)
