"""VICReg (Bardes et al. 2022): the views agree, and their outputs vary and are uncorrelated."""

from disent_cl.engine.lazy import Tensor, ops
from disent_cl.methods.base import Strength, Widths, method
from disent_cl.methods.two_view import TwoView
from disent_cl.methods.views import View, off_diagonal_squares


def deviation_shortfall(x: Tensor) -> Tensor:
    """By how much an output's deviation is below 1, on average: [batch, dim] -> [0, 1)."""
    variance = ops.sum(ops.square(x - ops.mean(x, axis=0)), axis=0) / (x.shape[0] - 1)
    return ops.mean(ops.relu(1 - ops.sqrt(variance + 1e-4)))


def squared_covariances(x: Tensor) -> Tensor:
    """Their sum over pairs of different outputs, divided by the width: [batch, dim] -> a number."""
    x = x - ops.mean(x, axis=0)
    return off_diagonal_squares(ops.matmul(ops.transpose(x), x / (x.shape[0] - 1))) / x.shape[1]


@method("vicreg")
class VICReg(TwoView):
    projector: Widths = (2048, 2048, 2048)
    invariance: Strength = 25.0
    variance: Strength = 25.0
    covariance: Strength = 1.0

    def loss(self, first: View, second: View) -> Tensor:
        a, b = first.projection, second.projection
        return (
            self.invariance * ops.mean(ops.square(a - b))
            + self.variance * (deviation_shortfall(a) + deviation_shortfall(b)) / 2
            + self.covariance * (squared_covariances(a) + squared_covariances(b))
        )
