"""What a two-view method asks of the shared task, and what its loss gets back."""

from dataclasses import dataclass

from disent_cl.engine.lazy import Tensor, ops
from disent_cl.networks.settings import Head


@dataclass(frozen=True)
class Layout:
    """The networks beside the encoder."""

    projector: Head
    predictor: Head | None = None
    target_decay: float | None = None  # Of a moving average of the encoder and the projector.
    queue_size: int = 0
    one_way: bool = False  # The first view gets no target, and the second nothing else.

    def __post_init__(self) -> None:
        if self.one_way and self.target_decay is None:
            raise ValueError(
                "A one-way layout needs a target_decay, for the second view's network."
            )


@dataclass(frozen=True)
class View:
    """One view of each image in a batch, as float32 [batch, width]."""

    projection: Tensor = None
    prediction: Tensor = None  # The projection, where there is no predictor.
    target: Tensor = None  # The moving average's projection, or else its own. It has no gradient.
    queue: Tensor = None  # The second view's targets in earlier steps: [queue_size, width].


def direction(x: Tensor) -> Tensor:
    """Rows of unit length."""
    return x * ops.rsqrt(ops.sum(ops.square(x), axis=-1, keepdims=True) + 1e-24)


def off_diagonal_squares(matrix: Tensor) -> Tensor:
    return ops.sum(ops.square(matrix)) - ops.sum(ops.square(ops.diagonal(matrix)))
