"""torchvision's augmentations for a whole batch, with a draw of its own for each image.

`draw` makes the random choices in NumPy, and `augment` applies them inside the training step.
Images are planar here: [views, channels, height, width].
"""

import math

import numpy as np
from keras import ops

from disent_cl.engine.device import Tensor, fused
from disent_cl.networks.settings import Augmentation

LUMA = (0.299, 0.587, 0.114)
CROP_ATTEMPTS = 10


def draw(
    settings: Augmentation, batch_size: int, size: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The choices for two views of each image in a batch."""
    count, repeats = (2 * batch_size, 1) if settings.per_image else (2, batch_size)
    chances = [
        settings.jitter_probability,
        settings.grey_probability,
        settings.flip_probability,
        settings.blur_probability,
    ]
    jitter, grey, flip, blur = rng.random((4, count)) < np.array(chances)[:, None]
    tap = np.exp(-0.5 / rng.uniform(*settings.blur_sigma, count) ** 2)
    tap = blur * tap / (1 + 2 * tap)
    top, left, height, width = crop_boxes(settings, count, size, rng)
    rows = np.stack([top, height, tap, np.zeros(count)], axis=1)
    columns = np.stack([left, width, tap, flip], axis=1)
    jitter, grey, rows, columns, colour = (
        np.repeat(choice, repeats, axis=0)
        for choice in (jitter, grey, rows, columns, _colour_steps(settings, count, rng))
    )
    # Only jittered views pay for it. Shapes are static, so they get a fixed number of places,
    # which a batch exceeds with a chance below 1e-6; the excess views then stay plain.
    expected = settings.jitter_probability * count
    places = repeats * min(count, math.ceil(expected + 5 * math.sqrt(expected) + 5))
    chosen = np.argsort(~jitter, kind="stable")[:places]
    source = np.arange(len(jitter)) % batch_size
    source[chosen[jitter[chosen]]] = batch_size + np.flatnonzero(jitter[chosen])
    return {
        "jitter_images": (chosen % batch_size).astype(np.int32),
        "jitter_steps": colour[chosen].astype(np.float32),
        "source": source.astype(np.int32),
        "grey": grey.astype(np.float32),
        "rows": rows.astype(np.float32),
        "columns": columns.astype(np.float32),
    }


def crop_boxes(settings: Augmentation, count: int, size: int, rng: np.random.Generator) -> Tensor:
    """Top, left, height and width [4, count]: the first attempt that fits, else a centre crop."""
    area = size * size * rng.uniform(*settings.crop_area, (count, CROP_ATTEMPTS))
    narrow, wide = np.log(settings.crop_ratio)
    ratio = np.exp(rng.uniform(narrow, wide, (count, CROP_ATTEMPTS)))
    attempts = np.round(np.sqrt([area / ratio, area * ratio]))
    fits = (attempts.min(axis=0) > 0) & (attempts.max(axis=0) <= size)
    nearest = np.clip(1, *settings.crop_ratio)
    widest = np.round(size * np.minimum(1, [[1 / nearest], [nearest]]))
    found = fits.any(axis=1)
    extent = np.where(found, attempts[:, np.arange(count), fits.argmax(axis=1)], widest)
    anywhere = np.floor(rng.random((2, count)) * (size - extent + 1))
    return np.concatenate([np.where(found, anywhere, (size - extent) // 2), extent])


def _colour_steps(settings: Augmentation, count: int, rng: np.random.Generator) -> np.ndarray:
    """Brightness, contrast, saturation and hue in a random order: [count, 4 steps, 4].

    A step weighs the image, its grey version and its mean grey, and then turns the hue.
    """
    b, c, s = (
        rng.uniform(max(0, 1 - strength), 1 + strength, count)
        for strength in (settings.brightness, settings.contrast, settings.saturation)
    )
    h, zero = rng.uniform(-settings.hue, settings.hue, count), np.zeros(count)
    steps = [[b, zero, zero, zero], [c, zero, 1 - c, zero], [s, 1 - s, zero, zero]]
    table = np.array([*steps, [zero + 1, zero, zero, h]]).transpose(2, 0, 1)
    return table[np.arange(count)[:, None], np.argsort(rng.random((count, 4)), axis=1)]


def augment(pixels: Tensor, choices: dict[str, Tensor], dtype: str = "float32") -> Tensor:
    """uint8 [batch, size, size, channels] -> [2 * batch, size, size, channels] in [0, 1]."""
    images = ops.transpose(pixels, (0, 3, 1, 2))
    jittered = _unit(ops.take(images, choices["jitter_images"], axis=0))
    for step in ops.unstack(choices["jitter_steps"], axis=1):
        jittered = _colour_step(jittered, step, ops.mean(jittered, axis=(2, 3), keepdims=True))
    views = _select(images, jittered, choices["source"], choices["grey"], dtype)
    size = pixels.shape[1]
    rows, columns = (_axis_matrix(choices[axis], size, dtype) for axis in ("rows", "columns"))
    views = ops.matmul(ops.matmul(rows, views), ops.swapaxes(columns, 2, 3))
    return ops.transpose(views, (0, 2, 3, 1))


@fused
def _unit(pixels: Tensor) -> Tensor:
    return ops.cast(pixels, "float32") / 255


def _grey(images: Tensor) -> Tensor:
    if images.shape[1] == 1:
        return images
    return sum(weight * images[:, i : i + 1] for i, weight in enumerate(LUMA))


@fused
def _colour_step(images: Tensor, step: Tensor, channel_means: Tensor) -> Tensor:
    own, grey, mean, turn = (step[:, i, None, None, None] for i in range(4))
    images = ops.clip(own * images + grey * _grey(images) + mean * _grey(channel_means), 0, 1)
    return images if images.shape[1] == 1 else _turn_hue(images, turn)


def _turn_hue(images: Tensor, turn: Tensor) -> Tensor:
    red, green, blue = (images[:, i : i + 1] for i in range(3))
    value = ops.maximum(ops.maximum(red, green), blue)
    chroma = value - ops.minimum(ops.minimum(red, green), blue)
    from_green = ops.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    sextant = ops.where(value == red, green - blue, from_green) / ops.maximum(chroma, 1e-12)
    phase = sextant + 6 * turn + np.array([5, 3, 1], np.float32)[:, None, None]
    phase = phase - 6 * ops.floor(phase / 6)
    return value - chroma * ops.clip(ops.minimum(phase, 4 - phase), 0, 1)


@fused
def _select(pixels: Tensor, jittered: Tensor, source: Tensor, grey: Tensor, dtype: str) -> Tensor:
    views = ops.take(ops.concatenate([_unit(pixels), jittered]), source, axis=0)
    return ops.cast(views + grey[:, None, None, None] * (_grey(views) - views), dtype)


@fused
def _axis_matrix(choice: Tensor, size: int, dtype: str) -> Tensor:
    """Flip, blur, crop and bilinear resize along one axis: [views, 1, output, input]."""
    start, extent, tap, flip = (choice[:, i, None, None, None] for i in range(4))
    grid = np.arange(size, dtype=np.float32)
    position = start + ops.clip((grid[:, None] + 0.5) * extent / size - 0.5, 0, extent - 1)
    position = position + flip * (size - 1 - 2 * position)

    def weight(pixel: np.ndarray) -> Tensor:
        return ops.relu(1 - ops.abs(position - pixel))

    # The blur reflects at the border, so a border pixel reads its one neighbour twice.
    before, after = (1 + (grid == edge).astype(np.float32) for edge in (1, size - 2))
    neighbours = before * weight(grid - 1) + after * weight(grid + 1)
    return ops.cast((1 - 2 * tap) * weight(grid) + tap * neighbours, dtype)
