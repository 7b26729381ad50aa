"""Turns pictures of any size and mode into uint8 [64, 64, 1 or 3]."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from disent_cl import parallel
from disent_cl.errors import DataError, require_choice

SIZE = 64
BACKDROP = 128  # Under transparent pixels: neither white nor black shapes vanish against it.
FITS = ("squash", "pad", "crop")  # How a picture that is not square becomes so.
DEFAULT_FIT = "squash"
UNRECORDED_FIT = "crop"  # That of a model whose train.gin has no dataset.fit.
BIT_DEPTHS = (8, 10, 12, 14, 16)  # Those that cameras and scanners have.
RANGE_KEYS = ("data_black", "data_white")  # In a model's provenance.
Range = tuple[float, float]  # The values that mean black and white.


def check_fit(fit: object) -> None:
    require_choice("dataset.fit", fit, FITS)


def to_square(image: Image.Image, channels: int, fit: str = DEFAULT_FIT) -> np.ndarray:
    """Stretches the picture, lays it on mid grey, or keeps only its central square."""
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, (BACKDROP, BACKDROP, BACKDROP, 255))
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    image = image.convert("L" if channels == 1 else "RGB")
    if fit == "crop":
        square = ImageOps.fit(image, (SIZE, SIZE), Image.Resampling.LANCZOS)
    elif fit == "squash":
        square = image.resize((SIZE, SIZE), Image.Resampling.LANCZOS)
    else:
        width, height = (max(1, round(SIZE * side / max(image.size))) for side in image.size)
        square = Image.new(image.mode, (SIZE, SIZE), (BACKDROP,) * channels)
        corner = (SIZE - width) // 2, (SIZE - height) // 2
        square.paste(image.resize((width, height), Image.Resampling.LANCZOS), corner)
    return np.asarray(square).reshape(SIZE, SIZE, channels)


def decode_all(function: Callable[[Any], np.ndarray], items: Sequence[Any]) -> Iterator[np.ndarray]:
    """Applies `function` on all cores, a chunk at a time."""
    for start in range(0, len(items), 512):
        yield np.stack(parallel.thread_map(function, items[start : start + 512]))


def full_range(low: float, high: float, is_float: bool, trained: Range | None = None) -> Range:
    """From 0 to the top of the smallest bit depth that holds the values, or else their own range.

    The range that a model was `trained` on is kept, so that dim images stay dim.
    """
    is_unit = low >= 0 and high <= 1.001
    if (
        trained
        and trained[0] <= low
        and high <= trained[1]
        and not (is_float and is_unit and trained[1] > 16)
    ):
        return trained
    if low < 0 or (is_float and (0 < high < 1 / 16 or 1.001 < high < 16)):
        return min(low, 0), max(high, 0)
    if is_unit:
        return 0, 1
    bits = math.ceil(math.log2(round(high) + 1))
    return 0, 2 ** next((depth for depth in BIT_DEPTHS if depth >= bits), bits) - 1


def full_scale(
    dtype: np.dtype, low: float, high: float, label: object, trained: Range | None = None
) -> float:
    """The value that means white in an array of images. Standardised images are refused."""
    if dtype.kind not in "buif" or not 0 <= low <= high < math.inf:
        raise DataError(
            f"The images in {label} range from {low} to {high}. Scale them to 0..1 or 0..255."
        )
    if dtype.kind == "f" and 1.001 < high < 16 and not (trained and high <= trained[1]):
        raise DataError(
            f"The images in {label} reach {high:g}, so their scale is unclear. "
            "Scale them to 0..1 or 0..255."
        )
    if high <= 1.001:
        return 1
    is_deep = dtype.itemsize > 1 and trained and trained[0] == 0
    return full_range(float(low), float(high), False, trained if is_deep else None)[1]


def trained_range(folder: Path) -> Range | None:
    """What black and white were for the model in `folder`, if its images had more than 8 bits."""
    file = folder / "results/json/train_provenance.json"
    provenance = json.loads(file.read_text()) if file.exists() else {}
    black, white = (provenance.get(key) for key in RANGE_KEYS)
    return None if black is None or white is None else (black, white)


def record(ranges: Sequence[Range], notes: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """What an image store keeps about how its images were read."""
    scaled = [f"Values from {low:.10g} to {high:.10g} are black to white." for low, high in ranges]
    only = ranges[0] if len(ranges) == 1 else ()
    return {"notes": np.array([*scaled, *notes], str), "range": np.array(only, np.float64)}


def channels_last(images: np.ndarray, label: object) -> np.ndarray:
    """[n, h, w], [n, h, w, c] or [n, c, h, w] -> [n, h, w, c]."""
    if images.ndim == 3:
        return images[..., None]
    if images.ndim == 4 and images.shape[3] <= 4:
        return images
    if images.ndim == 4 and images.shape[1] <= 4:
        return images.transpose(0, 2, 3, 1)
    raise DataError(
        f"The images in {label} have shape {images.shape[1:]} each. "
        "Give an array [images, height, width] or [images, height, width, 1 to 4 channels]."
    )


def from_array(
    images: np.ndarray, scale: float, label: object, fit: str = DEFAULT_FIT
) -> np.ndarray:
    images = channels_last(images, label)
    if images.dtype != np.uint8 or scale != 255:
        images = np.round(images * np.float32(255 / scale)).clip(0, 255).astype(np.uint8)
    if images.shape[1:] in ((SIZE, SIZE, 1), (SIZE, SIZE, 3)):
        return images
    channels = 1 if images.shape[3] <= 2 else 3
    frames = images[..., 0] if images.shape[3] == 1 else images
    return np.stack(
        parallel.thread_map(lambda f: to_square(Image.fromarray(f), channels, fit), frames)
    )


def with_channels(images: np.ndarray, channels: int) -> np.ndarray:
    """Repeats grey to colour, or weighs colour to grey: float [..., 1 or 3]."""
    if images.shape[-1] == channels:
        return images
    if channels == 3:
        return np.repeat(images, 3, axis=-1)
    return images @ np.array([[0.299], [0.587], [0.114]], np.float32)
