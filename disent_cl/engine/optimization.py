"""The optimisers' settings. They are checked without a framework."""

from dataclasses import dataclass
from typing import Any

from disent_cl.engine.lazy import Tensor
from disent_cl.errors import require_between, require_choice

USUAL_SCHEDULES = {"adam": "constant", "sgd": "cosine"}


@dataclass(frozen=True)
class Optimization:
    """`weight_decay` is added to the gradient, as PyTorch's Adam and SGD do it."""

    optimizer: str = "adam"
    learning_rate: float = 3e-4
    weight_decay: float = 0.0
    momentum: float = 0.9
    schedule: str | None = None  # None: the optimiser's usual one.

    def __post_init__(self) -> None:
        require_choice("optimization.optimizer", self.optimizer, USUAL_SCHEDULES)
        if self.schedule is not None:
            require_choice("optimization.schedule", self.schedule, ("constant", "cosine"))
        require_between("optimization.learning_rate", self.learning_rate, 0)
        require_between("optimization.weight_decay", self.weight_decay, 0, 1)
        require_between("optimization.momentum", self.momentum, 0, 1)

    @property
    def is_cosine(self) -> bool:
        return (self.schedule or USUAL_SCHEDULES[self.optimizer]) == "cosine"

    def make(self, steps: int) -> Any:
        """A Keras optimiser for a run of this length."""
        from keras import optimizers

        rate, decay = float(self.learning_rate), self.weight_decay
        if self.is_cosine:
            rate = optimizers.schedules.CosineDecay(rate, max(steps, 1))
        base = optimizers.Adam if self.optimizer == "adam" else optimizers.SGD

        class Decayed(base):  # type: ignore[valid-type,misc]
            def update_step(self, gradient: Tensor, variable: Tensor, rate: Tensor) -> None:
                if decay:
                    gradient = gradient + decay * variable
                super().update_step(gradient, variable, rate)

        if self.optimizer == "adam":
            return Decayed(rate, epsilon=1e-8)
        return Decayed(rate, momentum=float(self.momentum))


@dataclass(frozen=True)
class Adam:
    learning_rate: float
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def make(self) -> Any:
        from keras import optimizers

        return optimizers.Adam(float(self.learning_rate), self.beta1, self.beta2, self.epsilon)
