"""Turns pictures of any size and mode into uint8 [64, 64, 1 or 3]."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps

from disent_cl import parallel
from disent_cl.errors import DataError, require_choice

SIZE = 64
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
SUFFIXES |= {".pbm", ".pgm", ".ppm"}
BACKDROP = 128  # Under transparent pixels: neither white nor black shapes vanish against it.
FITS = ("squash", "pad", "crop")  # How a picture that is not square becomes so.
DEFAULT_FIT = "squash"
UNRECORDED_FIT = "crop"  # That of a model whose train.gin has no dataset.fit.


@contextlib.contextmanager
def opened(source: Path | str | IO[bytes], label: object = None) -> Iterator[Image.Image]:
    try:
        with Image.open(source) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise DataError(
            f"{label or source} is not a readable image ({error}). Repair it or remove it."
        ) from error


def is_grey(path: str) -> bool:
    with opened(path) as image:
        return image.mode in ("1", "L", "LA", "F") or image.mode.startswith("I")


def decode(path: str, channels: int, fit: str) -> np.ndarray:
    with opened(path) as image:
        upright = ImageOps.exif_transpose(image)
        if upright.mode == "F" or upright.mode.startswith("I"):
            values, top = np.asarray(upright), 1 if upright.mode == "F" else 65535
            if not 0 <= values.min() <= values.max() <= top:
                raise DataError(f"{path} has values outside 0 to {top}. Save it with 8 or 16 bits.")
            upright = Image.fromarray(np.round(values / top * 255).astype(np.uint8))
        return to_square(upright, channels, fit)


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


fit = to_square


def decode_all(function: Callable[[Any], np.ndarray], items: Sequence[Any]) -> Iterator[np.ndarray]:
    """Applies `function` on all cores, a chunk at a time."""
    for start in range(0, len(items), 512):
        yield np.stack(parallel.thread_map(function, items[start : start + 512]))


def full_scale(dtype: np.dtype, low: float, high: float, label: object) -> float:
    """The value that means white in an array of images."""
    if dtype.kind not in "buif" or not 0 <= low <= high <= 65535:
        raise DataError(
            f"The images in {label} range from {low} to {high}. Scale them to 0..1 or 0..255."
        )
    if dtype == np.uint16 and high > 255:
        return 65535
    if high > 255 or (dtype.kind == "f" and 1.001 < high < 16):
        raise DataError(
            f"The images in {label} reach {high:g}, so their scale is unclear. "
            "Scale them to 0..1 or 0..255, or save them as uint16."
        )
    return 1 if high <= 1.001 else 255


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
        images = np.round(images * np.float32(255 / scale)).astype(np.uint8)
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
