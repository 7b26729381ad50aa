"""Decodes image files: upright, and with one scale of brightness for the whole set."""

import contextlib
import struct
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from disent_cl.data import decoding
from disent_cl.data.decoding import Range
from disent_cl.data.store import Contents
from disent_cl.errors import DataError

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
SUFFIXES |= {".pbm", ".pgm", ".ppm"}
TURNS = {  # By EXIF orientation.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
DAMAGE = (OSError, EOFError, SyntaxError, TypeError, ValueError, struct.error)

# Editors write XMP blocks beyond Pillow's limit for one block. Its limit for all of them stays.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
warnings.filterwarnings("ignore", ".*(EXIF|Truncated File Read|Metadata)", module="PIL.Tiff")


@dataclass
class Survey:
    """What must be known of a whole set before its first image is decoded."""

    channels: int
    ranges: dict[str, Range]  # Of the images of more than 8 bits: 'i' whole numbers, 'f' floats.
    notes: list[str]


@contextlib.contextmanager
def opened(source: Path | str | IO[bytes], label: object = None) -> Iterator[Image.Image]:
    try:
        with Image.open(source) as image:
            yield image
    except (*DAMAGE, Image.DecompressionBombError) as error:
        raise DataError(
            f"{label or source} is not a readable image ({error}). Repair it or remove it."
        ) from error


def read_images(paths: Sequence[str], fit: str, trained: Range | None = None) -> Contents:
    """`trained` is the range of the images that a model was trained on, if they were deep."""
    survey = _survey(paths, trained)
    chunks = decoding.decode_all(lambda path: _decode(path, survey, fit), paths)
    return Contents(len(paths), chunks, decoding.record([*survey.ranges.values()], survey.notes))


def _survey(paths: Sequence[str], trained: Range | None) -> Survey:
    is_grey, films, ends = True, [], dict[str, list[float]]()
    for path in paths:
        if not is_grey and path.lower().endswith((".jpg", ".jpeg")):
            continue  # It has 8 bits and one frame, so it can change nothing.
        with opened(path) as image:
            films += (
                [path] if image.format != "MPO" and getattr(image, "is_animated", False) else []
            )
            is_grey = is_grey and _is_grey(image)
            if (values := _deep_values(image, path)) is not None:
                if not np.isfinite(values).all():
                    raise ValueError("it has NaN or infinite values")
                ends.setdefault(_kind(values), []).extend(map(float, (values.min(), values.max())))
    ranges = {
        kind: decoding.full_range(min(values), max(values), kind == "f", trained)
        for kind, values in ends.items()
    }
    notes = [f"Only the first frame is used of {films[0]} ({len(films)} in all)."] if films else []
    return Survey(1 if is_grey else 3, ranges, notes)


def _kind(values: np.ndarray) -> str:
    return "f" if values.dtype.kind == "f" else "i"


def _is_grey(image: Image.Image) -> bool:
    if image.mode in ("P", "PA"):
        colours = np.asarray(image.convert("RGBA"))
        return bool((colours[..., :1] == colours[..., 1:3]).all())
    return image.mode in ("1", "L", "LA", "F") or image.mode.startswith("I")


def _deep_values(image: Any, path: str) -> np.ndarray | None:
    """The pixels of an image of more than 8 bits: [height, width] or [height, width, 3]."""
    if image.mode == "I" and image.format == "TIFF":
        is_unsigned = image.tag_v2.get(ExifTags.Base.SampleFormat, (1,))[0] == 1
        return np.asarray(image).view(np.uint32 if is_unsigned else np.int32)
    if image.mode == "F" or image.mode.startswith("I"):
        return np.asarray(image)
    if image.format not in ("PNG", "TIFF") or not image.tile:
        return None
    arguments = image.tile[0][3]
    layout = arguments if isinstance(arguments, str) else arguments[0]
    if layout[:-1] not in ("RGB;16", "RGBA;16"):
        return None
    # Of 16-bit colour, Pillow keeps the high bytes. The opposite byte order gives the low ones.
    is_big_endian = layout[-1] == "B" or (layout[-1] == "N" and sys.byteorder == "big")
    swapped = layout[:-1] + ("L" if is_big_endian else "B")
    with Image.open(path) as low:
        low.tile = [
            tile._replace(args=swapped if isinstance(tile.args, str) else (swapped, *tile.args[1:]))
            for tile in image.tile
        ]
        values = np.asarray(image).astype(np.uint16) << 8 | np.asarray(low)
    return values[..., :3]


def _decode(path: str, survey: Survey, fit: str) -> np.ndarray:
    with opened(path) as file:
        values = _deep_values(file, path) if survey.ranges else None
        file.load()
        image = file
        if values is not None:
            black, white = survey.ranges[_kind(values)]
            unit = (values.astype(np.float64) - black) / (white - black)
            image = Image.fromarray(np.round(unit.clip(0, 1) * 255).astype(np.uint8))
            if file.mode == "RGBA":
                image.putalpha(file.getchannel("A"))
        if (turn := _turn(file)) is not None:
            image = image.transpose(turn)
        return decoding.to_square(image, survey.channels, fit)


def _turn(image: Image.Image) -> Image.Transpose | None:
    """A picture whose tags are damaged is taken as it lies, as viewers take it."""
    with contextlib.suppress(*DAMAGE):
        return TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None
