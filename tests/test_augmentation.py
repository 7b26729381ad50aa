"""The batched augmentation against one image at a time, through Pillow, SciPy and Matplotlib."""

import dataclasses

import numpy as np
import pytest
from matplotlib import colors
from PIL import Image
from scipy import ndimage

from disent_cl.networks import augmentation
from disent_cl.networks.settings import Augmentation

NOTHING = Augmentation(
    0,
    grey_probability=0,
    flip_probability=0,
    blur_probability=0,
    crop_area=(1, 1),
    crop_ratio=(1, 1),
)


def grey(image):
    return (image @ [0.299, 0.587, 0.114])[..., None] if image.shape[2] == 3 else image


def one_view(pixels, choices, view):
    source = choices["source"][view] - len(pixels)
    image = pixels[view % len(pixels)] / 255
    for own, to_grey, to_mean, turn in choices["jitter_steps"][source] if source >= 0 else []:
        image = (own * image + to_grey * grey(image) + to_mean * grey(image).mean()).clip(0, 1)
        if turn and image.shape[2] == 3:
            hsv = colors.rgb_to_hsv(image)
            hsv[..., 0] = (hsv[..., 0] + turn) % 1
            image = colors.hsv_to_rgb(hsv)
    if choices["grey"][view]:
        image = np.broadcast_to(grey(image), image.shape)
    (top, height, tap, _), (left, width, _, flip) = choices["rows"][view], choices["columns"][view]
    image = image[:, ::-1] if flip else image
    for axis in 0, 1:
        image = ndimage.convolve1d(image, [tap, 1 - 2 * tap, tap], axis, mode="mirror")
    crop = image[int(top) : int(top + height), int(left) : int(left + width)].astype(np.float32)
    planes = [Image.fromarray(p).resize((64, 64), Image.BILINEAR) for p in crop.transpose(2, 0, 1)]
    return np.stack(planes, axis=2)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("per_image", [True, False])
def test_views_equal_those_made_one_at_a_time(channels, per_image):
    rng = np.random.default_rng(channels)
    pixels = rng.integers(256, size=(12, 64, 64, channels), dtype=np.uint8)
    settings = Augmentation(0.6, blur_probability=0.6, crop_area=(0.2, 1), per_image=per_image)
    choices = augmentation.draw(settings, 12, 64, rng)
    expected = [one_view(pixels, choices, view) for view in range(24)]
    np.testing.assert_allclose(augmentation.augment(pixels, choices), expected, atol=1e-4)
    assert len(np.unique(choices["rows"], axis=0)) > 2 or not per_image


def test_no_augmentation_gives_each_image_twice():
    pixels = np.random.default_rng(0).integers(256, size=(3, 64, 64, 3), dtype=np.uint8)
    views = augmentation.augment(
        pixels, augmentation.draw(NOTHING, 3, 64, np.random.default_rng(0))
    )
    np.testing.assert_allclose(views, np.concatenate([pixels, pixels]) / 255, atol=1e-6)


def test_choices_have_their_probabilities_and_ranges():
    choices = augmentation.draw(Augmentation(), 10_000, 64, np.random.default_rng(0))
    (top, height, tap, _), (left, width, _, flip) = choices["rows"].T, choices["columns"].T
    shares = [
        (choices["source"] >= 10_000).mean(),
        choices["grey"].mean(),
        flip.mean(),
        (tap > 0).mean(),
    ]
    np.testing.assert_allclose(shares, [0.3, 0.2, 0.5, 0.2], atol=0.012)
    assert 0.58 < (height * width).min() / 64**2 < 0.61
    assert (top + height).max() == (left + width).max() == 64
    sigma = (-2 * np.log(tap[tap > 0] / (1 - 2 * tap[tap > 0]))) ** -0.5
    np.testing.assert_allclose([sigma.min(), sigma.max()], [1, 2], atol=0.01)
    hue_first = choices["jitter_steps"][:, 0, 3] != 0
    assert hue_first.mean() == pytest.approx(0.25, abs=0.02)


def test_a_crop_that_never_fits_falls_back_to_the_centre():
    settings = dataclasses.replace(NOTHING, crop_ratio=(2, 2))
    boxes = augmentation.crop_boxes(settings, 2, 64, np.random.default_rng(0))
    assert boxes.T.tolist() == [[16, 0, 32, 64]] * 2
