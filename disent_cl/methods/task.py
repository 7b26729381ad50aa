"""What a method hands to the trainer."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from disent_cl.data.feed import Feed
from disent_cl.engine.device import Tensor
from disent_cl.engine.export import Signature
from disent_cl.engine.trainer import Batch, Task


@dataclass(frozen=True)
class Plan:
    """What a task is built for."""

    image_shape: tuple[int, ...]
    num_images: int
    steps: int
    precision: str  # It may be 'auto'.
    imagenet_scaling: bool  # For an encoder whose settings leave it open.


class EncoderTask(Task):
    """Its first update is called 'loss'."""

    encoder: keras.layers.Layer

    def draw(self, feed: Feed, step: int, rng: np.random.Generator) -> Batch:
        """A step's images, and all its random choices."""
        return feed.batch(step)

    def after_loading(self) -> None:
        """Runs when trainable parts have taken another model's weights."""

    def signatures(self) -> dict[str, Signature]:
        """dlib's `gaussian_encoder`, in float32, and its others where there is a decoder."""
        raise NotImplementedError

    def provenance(self) -> dict[str, Any]:
        """What it chose where the settings left a choice, such as the `precision`."""
        raise NotImplementedError


def pixels_of(batch: Batch) -> Tensor:
    """The images of `Feed.batch`, inside a step."""
    if "rows_of_pixels" in batch:
        return ops.take(batch["pixels"], batch["rows_of_pixels"], axis=0)
    return batch["pixels"]
