"""The settings of encoders, views and heads. It imports no framework, so checks are instant."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from disent_cl.errors import (
    ConfigError,
    is_number,
    require,
    require_between,
    require_choice,
    require_count,
    require_flag,
)

MOST_CODES = 65_536
NORMS = ("none", "batch", "group", "layer", "instance")
NARROWEST = {"conv": 32, "resnet50": 64, "what_where": 32, "what_where_colour": 32}
SMALL_PARTS = {"what_where": 1, "what_where_colour": 2}  # Beside the codes for "what".


@dataclass(frozen=True)
class Backbone:
    """The encoder. `architecture` is a name, or a function (backbone, dtype) -> Keras layer."""

    architecture: str | Callable[..., Any] = "conv"
    num_latent: int = 1000
    norm: str = "group"
    groups: int = 4
    weight_standardization: bool = False
    imagenet_scaling: bool | None = None  # None: colour photographs and renders get it.

    def __post_init__(self) -> None:
        require_count("backbone.num_latent", self.num_latent, most=MOST_CODES)
        require_count("backbone.groups", self.groups)
        require_flag("backbone.weight_standardization", self.weight_standardization)
        if self.imagenet_scaling is not None:
            require_flag("backbone.imagenet_scaling", self.imagenet_scaling)
        require_choice("backbone.norm", self.norm, NORMS)
        if callable(self.architecture):
            return
        require_choice("backbone.architecture", self.architecture, NARROWEST)
        widths = [NARROWEST[self.architecture]]
        if self.architecture in SMALL_PARTS:
            require_count("backbone.num_latent", self.num_latent, 16)
        if self.architecture == "conv":
            widths.append(self.num_latent)
        for channels in widths:
            if self.norm == "group" and channels % self.groups:
                raise ConfigError(
                    f"backbone.groups={self.groups} cannot split {channels} channels evenly. "
                    f"Bind a divisor, such as {math.gcd(self.groups, *widths)}."
                )

    @property
    def has_batch_norm(self) -> bool:
        return self.norm == "batch" or str(self.architecture) in SMALL_PARTS

    @property
    def parts(self) -> tuple[int, ...]:
        """The widths of the runs of codes that each get a projector and a predictor."""
        count = SMALL_PARTS.get(str(self.architecture), 0)
        small = [2 * min(16, self.num_latent // 16)] * count
        return self.num_latent - sum(small), *small


@dataclass(frozen=True)
class Augmentation:
    """The views of an image. Each setting has its torchvision meaning."""

    jitter_probability: float = 0.3
    brightness: float = 0.8
    contrast: float = 0.8
    saturation: float = 0.8
    hue: float = 0.2
    grey_probability: float = 0.2
    flip_probability: float = 0.5
    blur_probability: float = 0.2
    blur_sigma: tuple[float, float] = (1.0, 2.0)
    crop_area: tuple[float, float] = (0.6, 1.0)
    crop_ratio: tuple[float, float] = (3 / 4, 4 / 3)
    per_image: bool = True

    def __post_init__(self) -> None:
        require_flag("augmentation.per_image", self.per_image)
        limits = {f"{name}_probability": 1.0 for name in ("jitter", "grey", "flip", "blur")}
        limits |= {"brightness": 10, "contrast": 10, "saturation": 10, "hue": 0.5}
        for name, limit in limits.items():
            require_between(f"augmentation.{name}", getattr(self, name), 0, limit)
        for name, limit in {"blur_sigma": 100, "crop_area": 1, "crop_ratio": 100}.items():
            pair = getattr(self, name)
            valid = isinstance(pair, tuple | list) and len(pair) == 2
            valid = valid and all(map(is_number, pair))
            wanted = f"a pair (low, high) with 0 < low <= high <= {limit}"
            require(valid and 0 < pair[0] <= pair[1] <= limit, f"augmentation.{name}", pair, wanted)


@dataclass(frozen=True)
class Head:
    """Linear layers of these widths. Between them come batch norm and ReLU."""

    widths: Sequence[int]
    batch_norm: bool = True
    output_norm: bool = False  # Batch norm after the last layer.
