"""What a method hands to the trainer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from disent_cl.data.feed import Feed
from disent_cl.engine import device
from disent_cl.engine.device import Tensor
from disent_cl.engine.export import Signature
from disent_cl.engine.trainer import Batch, Task
from disent_cl.networks.settings import Backbone

NO_NOISE = 2 * math.log(1e-20)  # A log-variance at which a sample equals the mean.


@dataclass(frozen=True)
class Plan:
    """What a task is built for."""

    image_shape: tuple[int, ...]
    num_images: int
    batch_size: int
    steps: int
    precision: str  # It may be 'auto'.
    imagenet_scaling: bool  # For an encoder whose settings leave it open.


class EncoderTask(Task):
    """One of its updates is called 'loss'."""

    encoder: keras.layers.Layer
    steps_per_row = 5  # Of the curves, on a CPU.
    evaluated: tuple[str, ...] = ()  # What `predict` gives. The results have its means.

    def __init__(self, plan: Plan, precision: str) -> None:
        """`precision` may be 'auto'."""
        precision = device.resolve_precision(precision)
        super().__init__(dtype=device.policy(precision))
        self.plan, self.precision = plan, precision

    def scratch(self, name: str, shape: tuple[int, ...]) -> keras.Variable:
        """A place where one update leaves a value for another, or for `watched`."""
        return self.add_weight(shape, "zeros", trainable=False, autocast=False, name=name)

    def draw(self, feed: Feed, step: int, rng: np.random.Generator) -> Batch:
        """A step's images, and all its random choices."""
        return feed.batch(step)

    def after_loading(self) -> None:
        """Runs when trainable parts have taken another model's weights."""

    def watched(self) -> dict[str, float]:
        """Further curves, as the last step left them."""
        return {}

    def signatures(self) -> dict[str, Signature]:
        """dlib's `gaussian_encoder`, in float32, and its others where there is a decoder."""
        raise NotImplementedError

    def provenance(self) -> dict[str, Any]:
        """What it chose where the settings left a choice, such as the `precision`."""
        return {"precision": self.precision}


def pixels_of(batch: Batch) -> Tensor:
    """The images of `Feed.batch`, inside a step."""
    if "rows_of_pixels" in batch:
        return ops.take(batch["pixels"], batch["rows_of_pixels"], axis=0)
    return batch["pixels"]


@device.fused
def to_unit(pixels: Tensor) -> Tensor:
    return ops.cast(pixels, "float32") / 255


def in_float32(layer: keras.layers.Layer, build: Callable[[str], Any]) -> Any:
    """A copy for export. `build` makes the layer from a dtype policy."""
    if layer.compute_dtype == "float32":
        return layer
    copy = build("float32")
    copy.set_weights(layer.get_weights())
    return copy


def signatures_of(
    encode: Callable[[Tensor], Any],
    image_shape: tuple[int, ...],
    decode: Callable[[Tensor], Tensor] | None = None,
    num_latent: int = 0,
) -> dict[str, Signature]:
    """dlib's. `encode` gives codes, or a mean and a log-variance; `decode` gives logits."""

    def gaussian(images: Tensor) -> dict[str, Tensor]:
        codes = encode(images)
        mean, logvar = (
            codes if isinstance(codes, tuple) else (codes, ops.full_like(codes, NO_NOISE))
        )
        return {"mean": mean, "logvar": logvar}

    signatures = {"gaussian_encoder": Signature(gaussian, "images", image_shape)}
    if decode:
        signatures["decoder"] = Signature(
            lambda codes: {"images": decode(codes)}, "latent_vectors", (num_latent,)
        )
        signatures["reconstructions"] = Signature(
            lambda images: {"images": decode(gaussian(images)["mean"])}, "images", image_shape
        )
    return signatures


def precision_for(backbone: Backbone | None, wanted: str) -> str:
    """On a CPU, Keras's own layers get inexact bias gradients in bfloat16; see Linear."""
    is_users = backbone and callable(backbone.architecture)
    return "float32" if wanted == "auto" and is_users and not device.gpu_bytes() else wanted
