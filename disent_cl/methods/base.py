"""What a method declares. Its gin name, its checks and its place in reports follow from that."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar, dataclass_transform, get_origin

import gin

from disent_cl.engine.optimization import Optimization
from disent_cl.errors import DataError, require_between, require_count, require_flag, require_widths
from disent_cl.networks.settings import MOST_CODES, Augmentation, Backbone

if TYPE_CHECKING:
    from disent_cl.data.feed import Feed
    from disent_cl.methods.task import EncoderTask, Plan

# A setting's type says how it is checked.
Widths = Annotated[Sequence[int], require_widths]
Share = Annotated[float, partial(require_between, low=0, high=1)]
Strength = Annotated[float, partial(require_between, low=0)]
Temperature = Annotated[float, partial(require_between, low=1e-3, high=1e3)]
Count = Annotated[int, partial(require_count, most=MOST_CODES)]
PLAIN_RULES: dict[Any, Callable[[str, Any], None]] = {
    float: partial(require_between, low=-math.inf),
    int: partial(require_count, least=0),
    bool: require_flag,
}

# Methods share these settings, so each has a gin name of its own.
backbone = gin.external_configurable(Backbone, "backbone")
augmentation = gin.external_configurable(Augmentation, "augmentation")
optimization = gin.external_configurable(Optimization, "optimization")


def elsewhere(read: Callable[[], Any]) -> Any:
    """A field that is bound, and checked, under other gin names than the method's own."""
    return dataclasses.field(default_factory=read, metadata={"elsewhere": True})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method:
    """A way to get an encoder: its settings, as fields. It imports no framework."""

    name: ClassVar[str]  # In gin.
    family: ClassVar[str]  # In reports.
    revision: ClassVar[int]  # Raised when the same settings would give other weights.
    smallest_batch: ClassVar[int] = 1
    unit_prior: ClassVar[bool] = False  # Whether the codes' scale has a meaning, as a VAE's has.
    weakly_supervised: ClassVar[bool] = False  # Whether training uses the true factors.

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            for rule in () if "elsewhere" in field.metadata else _rules(field.type):
                rule(f"{self.name}.{field.name}", getattr(self, field.name))

    @property
    def can_continue(self) -> bool:
        """Whether a run is also the beginning of every longer one."""
        return True

    def check_data(self, feed: "Feed") -> None:
        """Refuses data that cannot serve."""
        shape = list(feed.data.observation_shape)
        if shape not in ([64, 64, 1], [64, 64, 3]):
            raise DataError(f"The images have shape {shape}. {self.family} needs 64 x 64 x 1 or 3.")

    def task(self, plan: "Plan") -> "EncoderTask":
        raise NotImplementedError


def _rules(kind: Any) -> list[Callable[[str, Any], None]]:
    if get_origin(kind) is Annotated:
        return [rule for rule in kind.__metadata__ if callable(rule)]
    return [PLAIN_RULES[kind]] if kind in PLAIN_RULES else []


M = TypeVar("M", bound=Method)


@dataclass_transform(kw_only_default=True, frozen_default=True)
def method(name: str, family: str = "", revision: int = 1) -> Callable[[type[M]], type[M]]:
    """Declares a method for `model.model = @name()`. Its family is the class's name by default."""

    def declare(cls: type[M]) -> type[M]:
        cls.name, cls.family, cls.revision = name, family or cls.__name__, revision
        cls = dataclasses.dataclass(frozen=True, kw_only=True)(cls)
        others = [field.name for field in dataclasses.fields(cls) if "elsewhere" in field.metadata]
        gin.external_configurable(cls, name, denylist=others or None)
        return cls

    return declare
