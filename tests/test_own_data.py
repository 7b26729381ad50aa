import os
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from conftest import TINY_BYOL
from PIL import Image

import disent_cl
from disent_cl import cli
from disent_cl.data import score_files, tables
from disent_cl.data.feed import Feed
from disent_cl.errors import UserError

CLEAN = "file,colour,size\na.png,red,1.5\nb.png,blue,0.5\nc.png,red,2.5\n"


def load(path="images"):
    return disent_cl.load_dataset(f"path:{path}")


def everything(data):
    return data.pixels(np.arange(data.num_images))


@pytest.fixture
def images():
    os.mkdir("images")
    for name, shade in ("a", 10), ("b", 20), ("c", 30):
        Image.new("L", (64, 64), shade).save(f"images/{name}.png")
    return Path("images")


def test_mixed_pictures_all_load_upright(images):
    ramp = np.tile(np.arange(0, 256, 4, dtype=np.uint8), (64, 1))
    (images / "nested").mkdir()
    Image.fromarray(ramp.astype(np.uint16) * 257).save(images / "d16.PNG")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(ramp)).save(images / "e.JPG", exif=exif, quality=100)
    Image.new("RGBA", (200, 90), (255, 0, 0, 255)).save(images / "nested/f.png")
    Image.new("RGBA", (20, 20), (255, 0, 0, 0)).save(images / "nested/g.png")
    for stray in "notes.txt", "._a.png", "Thumbs.db":
        (images / stray).write_text("not a picture")
    pixels = everything(load())
    assert pixels.shape == (7, 64, 64, 3)
    np.testing.assert_array_equal(pixels[3, ..., 1], ramp)
    np.testing.assert_allclose(pixels[4, ..., 1].astype(int), ramp, atol=2)
    assert pixels[[0, 5, 6], 5, 5].tolist() == [[10, 10, 10], [255, 0, 0], [128, 128, 128]]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".5", ",5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("red", "caf\u00e9.", 1).replace("red", "cafe\u0301"),
        "My pictures,,\n,,\n" + CLEAN.replace("\nb", "\n\n,,\nb") + "\n\n",
        "My pictures\n" + CLEAN.upper(),
        CLEAN.replace("\n", ",\n"),
        ",size,colour,name\n0,2.5,Red ,images\\c.png\n1,1.5,red,a\n2,0.5,blue,./b.png\n",
        CLEAN.partition("\n")[2],
    ],
)
def test_tables_as_people_save_them(images, text):
    (images / "Labels.CSV").write_text(text, newline="")
    factors = load().factors
    assert sorted(factors.T.tolist()) == [[1, 0, 1], [1, 0, 2]]


def test_a_workbook_and_utf16(images):
    Path("clean.csv").write_text(CLEAN)
    Path("wide.csv").write_text(CLEAN.replace(",", "\t"), "utf-16")
    pd.read_csv("clean.csv").to_excel("book.xlsx", index=False)
    for name in "wide.csv", "book.xlsx":
        pd.testing.assert_frame_equal(
            tables.read_table(Path(name)), tables.read_table(Path("clean.csv"))
        )


@pytest.mark.parametrize(
    "text, message",
    [
        (CLEAN + "d.png,red,1\n", "line 5: there is no image 'd.png'"),
        (CLEAN + "a.png,red,1\n", "line 5: 'a.png' has a row already"),
        (CLEAN.replace("c.png,red,2.5\n", ""), "no row for c.png"),
        (CLEAN.replace("0.5", ""), "'size' .* row 3"),
        (CLEAN.replace(".png", ".x"), "No column .* names the images"),
        ("", "is empty"),
    ],
)
def test_bad_tables_are_refused_with_their_line(images, text, message):
    (images / "factors.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        load()


def test_bad_folders_are_refused(images):
    with pytest.raises(UserError, match="3 training images, fewer than one batch of 8"):
        Feed(load(), 8, 0)
    (images / "b.png").write_bytes((images / "b.png").read_bytes()[:60])
    with pytest.raises(UserError, match=r"b\.png is not a readable image"):
        load()
    os.mkdir("empty")
    with pytest.raises(UserError, match="has no images"):
        load("empty")


def test_a_changed_image_is_never_stale_even_with_its_old_date(images):
    before, info = load(), os.stat(images / "b.png")
    Image.new("L", (64, 64), 21).save(images / "b.png")
    os.utime(images / "b.png", ns=(info.st_atime_ns, info.st_mtime_ns))
    after = load()
    assert everything(after)[:, 0, 0, 0].tolist() == [10, 21, 30]
    assert after.digest != before.digest


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x,
        lambda x: x / 255,
        lambda x: x.astype(np.int64),
        lambda x: x.astype(np.uint16) * 257,
        lambda x: x.transpose(0, 3, 1, 2),
        np.asfortranarray,
    ],
)
@pytest.mark.parametrize("kind", ["npz", "h5"])
def test_array_files_in_any_scale_and_order(convert, kind):
    pixels = np.random.default_rng(0).integers(256, size=(6, 64, 64, 3), dtype=np.uint8)
    labels = np.array([b"cat", b"dog"] * 3)
    if kind == "npz":
        np.savez("own.npz", images=convert(pixels), labels=labels)
    else:
        with h5py.File("own.h5", "w") as file:
            file["Images"], file["labels"] = convert(pixels), labels
    data = load(f"own.{kind}")
    np.testing.assert_array_equal(everything(data), pixels)
    assert set(data.ids_from_factors(np.ones((50, 1), int), np.random.RandomState(0))) == {1, 3, 5}


def test_images_of_unclear_scale_are_refused():
    np.savez("own.npz", images=np.random.default_rng(0).normal(size=(4, 64, 64)))
    with pytest.raises(UserError, match=r"Scale them to 0\.\.1"):
        load("own.npz")


def test_encode_gives_an_image_the_same_code_alone_and_in_a_folder(images, byol):
    os.rename(images / "c.png", images / "=1+1.png")
    for output, source in ("all.npz", images), ("all.csv", images), ("one.npy", images / "b.png"):
        cli.main(
            [
                "encode",
                "--model_dir",
                str(byol / "mean"),
                "--images",
                str(source),
                "--output",
                output,
            ]
        )
    saved = np.load("all.npz")
    assert saved["files"].tolist() == ["=1+1.png", "a.png", "b.png"]
    np.testing.assert_array_equal(np.load("one.npy")[0], saved["codes"][2])
    np.testing.assert_array_equal(
        disent_cl.load(byol / "model").encode(np.full((64, 64), 20, np.uint8)), saved["codes"][2]
    )
    assert "\n'=1+1.png," in Path("all.csv").read_text()
    Path("factors.csv").write_text("file,shade\nb.png,20\n=1+1.png,30\na.png,10\n")
    for output in "all.npz", "all.csv":
        codes, factors, _ = score_files.read_pair(Path(output), Path("factors.csv"))
        np.testing.assert_allclose(codes, saved["codes"], rtol=1e-6)
        assert factors.shade.tolist() == [30, 10, 20]
    with pytest.raises(UserError, match="already exists"):
        cli.main(
            [
                "encode",
                "--model_dir",
                str(byol / "mean"),
                "--images",
                "images",
                "--output",
                "all.npz",
            ]
        )


@pytest.mark.parametrize(
    "options",
    [{}, {"index": False}, {"index": False, "header": False}, {"sep": ";", "decimal": ","}],
)
def test_codes_and_factors_as_pandas_writes_them(options):
    rng = np.random.default_rng(0)
    codes, factors = rng.normal(size=(70, 4)), np.vstack([[0, 1, 2], rng.integers(3, size=(69, 3))])
    for name, array in ("c.csv", codes), ("f.csv", factors):
        pd.DataFrame(array).to_csv(name, **options)
    found = score_files.read_pair(Path("c.csv"), Path("f.csv"))
    np.testing.assert_allclose(found[0], codes)
    np.testing.assert_array_equal(found[1], factors)


@pytest.mark.parametrize("header", [True, False])
def test_a_code_that_is_always_nan_is_not_dropped(header):
    codes = pd.DataFrame({"a": [0.5, 1.5], "b": np.nan, "c": [0.25, 0.75]})
    codes.to_csv("c.csv", index=False, header=header)
    with pytest.raises(UserError, match="is empty"):
        score_files.read_pair(Path("c.csv"), Path("c.csv"))


def test_a_predictor_is_not_tested_on_its_training_images():
    rng = np.random.default_rng(0)
    np.savez("own.npz", images=rng.random((150, 64, 64)), factors=rng.integers(9, size=(150, 3)))
    found = disent_cl.score(
        lambda x: x[:, :8], "path:own.npz", "logistic_regression", num_train=900
    )
    assert found["logistic_regression"]["informativeness_train"] == 1
    assert found["logistic_regression"]["informativeness_test"] < 0.25


def test_a_run_on_images_alone_in_a_long_path_with_spaces(images, capsys):

    folder = images.rename("my holiday pictures " * 5 + "it's")
    bindings = [*TINY_BYOL, "model.batch_size = 2", f"dataset.name = {f'path:{folder}'!r}"]
    flags = ["run", "--gin_config", "byol.gin", *(f"--gin_bindings={b}" for b in bindings)]
    with pytest.raises(UserError, match="needs factors"):
        cli.main([*flags, "--gin_bindings=run.evaluations = {'mean': ['mig']}"])
    assert not os.path.exists("output")
    cli.main(flags)
    printed = capsys.readouterr().out
    assert "Total correlation" in printed and f"Scores on path:{folder.resolve()}\n" in printed
