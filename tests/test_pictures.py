"""Users' images arrive whole, and `disent_cl encode` writes their codes."""

import os
import struct
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from conftest import TINY_BYOL
from disentanglement_lib.methods.unsupervised import train
from PIL import Image, ImageOps, PngImagePlugin

import disent_cl
from disent_cl import cli
from disent_cl.data import score_files
from disent_cl.data.choices import Choices
from disent_cl.errors import UserError

RAMP = np.tile(np.linspace(0, 255, 64).round().astype(np.uint8), (64, 1))
NOISE = np.random.default_rng(0).integers(256, size=(96, 128, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def folder(clean_start):
    os.mkdir("images")


def pixels(path="images", **options):
    data = disent_cl.load_dataset(f"path:{path}", **options)
    return data.pixels(np.arange(data.num_images))


def test_the_default_keeps_the_whole_picture():
    framed = np.zeros((96, 128), np.uint8)
    framed[:, :8] = 255
    Image.fromarray(framed).save("images/a.png")
    np.savez("own.npz", images=framed[None])
    for path in "images", "own.npz":
        assert pixels(path)[0, :, 0].min() == 255
        assert pixels(path, fit="pad")[0, [7, 8, 55, 56], 0, 0].tolist() == [128, 255, 255, 128]
        assert pixels(path, fit="crop").max() == 0
    with pytest.raises(UserError, match=r"dataset\.fit='fill' .* 'squash', 'pad', 'crop'"):
        pixels(fit="fill")


@pytest.mark.parametrize("fit, width", [("crop", 128), ("squash", 96), ("pad", 96)])
def test_a_crop_and_any_square_are_pillows_central_fit(fit, width):
    image = Image.fromarray(NOISE[:, :width])
    image.save("images/a.png")
    expected = ImageOps.fit(image, (64, 64), Image.Resampling.LANCZOS)
    np.testing.assert_array_equal(pixels(fit=fit)[0], expected)


def test_mixed_pictures_all_load_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RAMP.astype(np.uint16) * 257).save("images/a16.PNG")
    Image.fromarray(np.rot90(RAMP)).save("images/b.JPG", exif=exif, quality=100)
    Image.fromarray(np.rot90(RAMP).astype(np.uint16) * 257).save("images/c.tif", exif=exif)
    Image.new("RGBA", (200, 90), (255, 0, 0, 255)).save("images/f.png")
    Image.new("RGBA", (20, 20), (255, 0, 0, 0)).save("images/g.png")
    for stray in "notes.txt", "._a.png", "Thumbs.db":
        Path("images", stray).write_text("not a picture")
    found = pixels()
    np.testing.assert_allclose(found[:3, ..., 1].astype(int), [RAMP] * 3, atol=2)
    assert found[3:, 5, 5].tolist() == [[255, 0, 0], [128, 128, 128]]


@pytest.mark.parametrize(
    "dtype, black, white, kind",
    [
        ("uint16", 0, 255, "png"),
        ("uint16", 0, 1023, "png"),
        ("uint16", 0, 4095, "png"),
        ("uint16", 0, 65535, "tif"),
        ("int32", 0, 4095, "tif"),
        ("int32", 0, 2**31 - 1, "tif"),
        ("int32", -1000, 3000, "tif"),
        ("float32", 0, 1, "tif"),
        ("float32", 0, 255, "tif"),
        ("float32", 0, 0.001, "tif"),
        ("float32", -1, 1, "tif"),
    ],
)
def test_deep_images_share_one_range(dtype, black, white, kind):
    for name, share in ("bright", 1), ("dim", 0.1):
        values = black + RAMP / 255 * share * (white - black)
        Image.fromarray(values.astype(dtype)).save(f"images/{name}.{kind}")
    np.testing.assert_allclose(pixels()[..., 0], [RAMP, RAMP / 10], atol=1.1)


def test_twelve_bit_colour():
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    values = (NOISE[:64, :64] / 255 * 4095).round().astype(">u2")
    header = b"IHDR" + struct.pack(">IIBBBBB", 64, 64, 16, 2, 0, 0, 0)
    data = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in values))
    parts = map(chunk, (header, data, b"IEND"))
    Path("images/a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts))
    np.testing.assert_array_equal(pixels()[0], NOISE[:64, :64])


def test_a_palette_is_grey_if_the_colours_in_use_are():
    image = Image.fromarray(RAMP // 2).convert("P")
    image.putpalette([value for shade in range(128) for value in [2 * shade] * 3] + [255, 0, 0])
    image.save("images/a.png")
    np.testing.assert_array_equal(pixels()[0], (RAMP // 2 * 2)[..., None])
    image.putpixel((0, 0), 128)
    image.save("images/b.png")
    assert pixels()[1, 0, 0].tolist() == [255, 0, 0]


def test_damaged_and_large_tags_do_not_matter():
    # Orientation 6, and a resolution that is text where a fraction should be.
    tags = struct.pack("<HHIHH", 0x112, 3, 1, 6, 0) + struct.pack("<HHI4s", 0x11A, 2, 4, b"abc")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    Image.fromarray(np.rot90(RAMP)).save("images/a.png", exif=exif)
    Image.fromarray(RAMP).save("images/b.png", exif=b"Exif\0\0no tags at all")
    large = PngImagePlugin.PngInfo()
    large.add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    Image.fromarray(RAMP).save("images/c.png", pnginfo=large)
    np.testing.assert_array_equal(pixels()[..., 0], [RAMP] * 3)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x,
        lambda x: x / 255,
        lambda x: x.astype(np.int64),
        lambda x: x.astype(np.uint16) * 257,
        lambda x: (x / 255 * 4095).round().astype(np.uint16),
        lambda x: x.astype(np.uint32) * 0x01010101,
        lambda x: x.transpose(0, 3, 1, 2),
        np.asfortranarray,
    ],
)
@pytest.mark.parametrize("kind", ["npz", "h5", "mat"])
def test_array_files_in_any_scale_and_order(convert, kind):
    images = np.random.default_rng(0).integers(256, size=(6, 64, 64, 3), dtype=np.uint8)
    labels = np.array([b"cat", b"dog"] * 3)
    if kind == "npz":
        np.savez("own.npz", images=convert(images), labels=labels)
    elif kind == "mat":
        scipy.io.savemat("own.mat", {"X": convert(images), "y": labels})
    else:
        with h5py.File("own.h5", "w") as file:
            file["Images"], file["labels"] = convert(images), labels
    np.testing.assert_array_equal(pixels(f"own.{kind}"), images)
    data = disent_cl.load_dataset(f"path:own.{kind}")
    assert data.factors_of(np.arange(6)).ravel().tolist() == [0, 1] * 3


def test_matlab_stacks_images_on_the_last_axis():
    images = np.stack([NOISE[:64, shift : shift + 64] for shift in range(5)])
    scipy.io.savemat("own.mat", {"X": np.moveaxis(images, 0, -1)})
    np.testing.assert_array_equal(pixels("own.mat"), images)


def test_images_of_unclear_scale_are_refused():
    np.savez("own.npz", images=np.random.default_rng(0).normal(size=(4, 64, 64)))
    with pytest.raises(UserError, match=r"Scale them to 0\.\.1"):
        pixels("own.npz")


def encode(model, images, output, *flags):
    cli.main(["encode", f"--model_dir={model}", f"--images={images}", f"--output={output}", *flags])


@pytest.mark.parametrize("output", ["codes.npz", "codes.csv", "codes.npy"])
def test_encode_and_then_score_pair_by_name(byol, output):
    shades = {"2.png": 20, "=1+1.png": 30, "10.png": 10}
    for name, shade in shades.items():
        Image.new("L", (64, 64), shade).save(f"images/{name}")
    Path("factors.csv").write_text("".join(f"{name},{shade}\n" for name, shade in shades.items()))
    encode(byol / "mean", "images", output)
    codes, factors = score_files.read_pair(Path(output), Path("factors.csv"), Choices())
    alone = [np.full((64, 64), 10 + 10 * value, np.uint8) for value in factors.values[:, 0]]
    np.testing.assert_allclose(codes, disent_cl.load(byol / "model").encode(alone), rtol=1e-6)
    if output.endswith(".npy"):
        np.testing.assert_array_equal(np.load(output), codes)
    if output.endswith(".csv"):
        assert "\n'=1+1.png," in Path(output).read_text()
    with pytest.raises(UserError, match="add --overwrite"):
        encode(byol / "mean", "images", output)
    encode(byol / "mean", "images/2.png", output, "--overwrite")
    with pytest.raises(UserError, match=r"'=1.1.png' is not in codes"):
        score_files.read_pair(Path(output), Path("factors.csv"), Choices())


def test_encode_overwrites_nothing_but_its_own_codes():
    Path("factors.csv").write_text("file,shade\na.png,1\n")
    np.save("factors.npy", np.eye(3, dtype=np.float32))
    np.savez("both.npz", codes=np.eye(3), format_version=1, factors=np.eye(3))
    for name in "factors.csv", "factors.npy", "both.npz":
        with pytest.raises(UserError, match="not marked as codes"):
            encode("no model", "images", name, "--overwrite")


def test_a_dim_image_is_encoded_in_the_range_of_training():
    for name, shade in ("bright", 4095), ("dim", 257):
        Image.fromarray(np.full((64, 64), shade, np.uint16)).save(f"images/{name}.png")
    untrained = ["dataset.name = 'path:images'", "model.batch_size = 2", "model.training_steps = 0"]
    train.train_with_gin("model", False, ["byol.gin"], [*TINY_BYOL, *untrained])
    encode("model", "images", "all.npy")
    encode("model", "images/dim.png", "one.npy")
    np.testing.assert_array_equal(np.load("one.npy")[0], np.load("all.npy")[1])
    codes = disent_cl.load("model").encode(np.full((64, 64), 257, np.uint16))
    np.testing.assert_allclose(codes, np.load("one.npy")[0], atol=0.01)
