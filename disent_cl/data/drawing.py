"""Draws dSprites (Matthey et al. 2017) from outlines fitted to the published images."""

import math

import numpy as np

from disent_cl.kernels import kernel

SQUARE, ELLIPSE, HEART = range(3)
REACH = 14.0  # No outline at full scale leaves this radius.


@kernel
def _inside(shape: int, u: float, v: float) -> bool:
    if shape == SQUARE:
        return max(abs(u), abs(v)) < 9.598
    if shape == ELLIPSE:
        return (u / 12.768) ** 2 + (v / 7.218) ** 2 < 1
    if abs(u) >= 9.6:
        return False
    # The heart's outline has u = 9.6 sin³t, so it crosses this u where cos t = ±c.
    c2 = 1 - np.cbrt(u / 9.6) ** 2
    odd = math.sqrt(c2) * (13 - 2 * (4 * c2 - 3))
    even = -5 * (2 * c2 - 1) - (8 * c2 * c2 - 8 * c2 + 1)
    return abs(-(v + 1.4376) / 0.6622 - even) < odd


@kernel
def draw(factors: np.ndarray) -> np.ndarray:
    """[images, (shape, scale, orientation, x, y)] -> uint8 [images, 64, 64, 1], 0 or 255."""
    images = np.zeros((len(factors), 64, 64, 1), np.uint8)
    for i in range(len(factors)):
        scale, angle = 0.5 + 0.1 * factors[i, 1], 2 * math.pi * factors[i, 2] / 39
        cos, sin = math.cos(angle) / scale, math.sin(angle) / scale
        x, y = 16 + 32 * factors[i, 3] / 31, 16 + 32 * factors[i, 4] / 31
        reach = REACH * scale
        for row in range(int(y - reach), int(y + reach) + 1):
            for column in range(int(x - reach), int(x + reach) + 1):
                dx, dy = column + 0.5 - x, row + 0.5 - y
                if _inside(factors[i, 0], dx * cos - dy * sin, dx * sin + dy * cos):
                    images[i, row, column, 0] = 255
    return images
