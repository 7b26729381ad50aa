import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import TINY_BYOL
from PIL import Image

import disent_cl
from disent_cl import cli
from disent_cl.data import code_files, score_files, tables
from disent_cl.data.choices import Choices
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
    with pd.ExcelWriter("covered.xlsx") as book:
        pd.DataFrame(["Exported today"]).to_excel(
            book, sheet_name="Read me", header=False, index=False
        )
        pd.read_csv("clean.csv").to_excel(book, index=False)
    assert tables.read_table(Path("covered.xlsx")).left_out == [
        "the sheet 'Read me' of covered.xlsx"
    ]
    Path("remarks.csv").write_text("# Exported: today,,\n# Source: us,,\n" + CLEAN)
    assert list(tables.read_table(Path("remarks.csv")).cells) == CLEAN.split()[0].split(",")
    for name in "wide.csv", "book.xlsx", "covered.xlsx":
        pd.testing.assert_frame_equal(
            tables.read_table(Path(name)).cells, tables.read_table(Path("clean.csv")).cells
        )


@pytest.mark.parametrize(
    "text, message",
    [
        (CLEAN + "d.png,red,1\n", "line 5: 'd.png' is not in"),
        (CLEAN + "a.png,red,1\n", "line 5: 'a.png' has a row already"),
        (CLEAN.replace("c.png,red,2.5\n", ""), "no row for 'c.png'"),
        (CLEAN.replace("0.5", ""), "'size' .* empty in line 3"),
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


def draw(*paths):
    """Each image's shade is its place among `paths`."""
    for shade, path in enumerate(paths):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), shade).save(path)


def factors_by_shade(data):
    ids = np.arange(data.num_images)
    return data.factors_of(ids)[np.argsort(everything(data)[:, 0, 0, 0])].T.tolist()


@pytest.mark.parametrize(
    "paths, expected",
    [
        ("dog/1 cat/1 cat/2", [[1, 0, 0]]),
        ("train/dog/1 test/cat/1 val2017/dog/1", [[1, 0, 1]]),
        ("dog/train/1 cat/test/1 cat/train/1", [[1, 0, 0]]),
        ("train/1 bus/1 bus/2", [[1, 0, 0]]),
        ("10/1 9/1 9/2", [[1, 0, 0]]),
        ("all/b/images/1 all/a/images/1 all/a/images/2", [[1, 0, 0]]),
        ("a/red/1 a/blue/1 b/red/1", [[0, 0, 1], [1, 0, 1]]),
        ("train/1 train/2 test/1", []),
        ("1 cat/1 cat/2 dog/1", []),
        ("a/1 b/1 c/1", []),
    ],
)
def test_folders_are_classes_and_splits_are_not(paths, expected):
    draw(*(f"images/{path}.png" for path in paths.split()))
    assert factors_by_shade(load()) == expected


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_hugging_faces_metadata_in_each_split(kind):
    draw("images/train/1.png", "images/train/2.png", "images/test/1.png", "images/test/2.png")
    for split, labels in ("train", ["b", "a"]), ("test", ["c", "a"]):
        table = pd.DataFrame({"file_name": ["2.png", "1.png"], "id": [0, 1], "kind": labels})
        path = f"images/{split}/metadata.{kind}"
        if kind == "jsonl":
            table.assign(objects=[{"boxes": [1]}] * 2).to_json(path, orient="records", lines=True)
        else:
            getattr(table, f"to_{kind}")(path)
    data = load()
    assert (data.factor_names, factors_by_shade(data)) == (["kind"], [[0, 1, 0, 2]])
    os.remove(f"images/test/metadata.{kind}")
    with pytest.raises(UserError, match=r"test/1\.png has no rows in train/metadata"):
        load()


@pytest.mark.parametrize("home", ["", "Anno/"])
def test_celebas_list_for_some_of_its_images(home):
    draw("images/img/000003.png", "images/img/000001.png", "images/Anno/.hidden.png")
    rows = "000001.png -1  1\r\n000002.png  1  1\r\n000003.png  1 -1\r\n"
    Path(f"images/{home}list_attr_celeba.txt").write_text(f"3\r\nHat Smile \r\n{rows}")
    data = load()
    assert (data.factor_names, factors_by_shade(data)) == (["Hat", "Smile"], [[1, 0], [0, 1]])
    assert "1 rows of" in data.notes[0]


def test_labels_that_are_passed_over_are_named():
    draw("images/cat/1.png", "images/dog/2.png", "images/dog/3.png")
    Path("images/labels.json").write_text("{}")
    Path("images/factors.csv").write_text("file,size\n1.png,1\n2.png,2\n3.png,1\n")
    assert all(word in load().notes[0] for word in ("labels.json", "the names of the folders"))
    np.savez("own.npz", images=np.zeros((2, 8, 8)), latents_values=[0.5, 0.25], pose=[1, 2])
    assert load("own.npz").factors_num_values == [2] and "'pose'" in load("own.npz").notes[0]


def test_a_table_gives_the_same_factors_to_a_folder_and_to_score():
    rng, files = np.random.default_rng(0), sorted(f"p{number}.png" for number in range(70))
    draw(*(f"images/{file}" for file in files))
    table = pd.DataFrame({"id": range(70), "same": 1, "file": files, "size": rng.random(70)})
    table = table.assign(kind=rng.choice(["a", "b"], 70), split=rng.choice(["train", "test"], 70))
    table.sample(frac=1, random_state=0).to_csv("images/factors.csv")
    np.savez("codes.npz", codes=rng.random((70, 2)), files=files)
    paths = Path("codes.npz"), Path("images/factors.csv")
    data, (_, factors) = load(), score_files.read_pair(*paths, Choices())
    assert data.factor_names == factors.names == ["size", "kind"]
    np.testing.assert_array_equal(data.factors, factors.values)
    np.testing.assert_allclose([data.continuous[0], factors.continuous[0]], [table["size"]] * 2)


def test_our_own_output_among_the_images_is_not_data(images):
    before = load().digest
    draw("images/out/model/artifacts/x.png", "images/mig.partial/artifacts/y.png")
    draw("images/pictures/mutual_information.png", "images/seen/images/samples.png")
    for name in "out/model/stage.json", "report.html", "results.csv", "tables.tex":
        (images / name).write_text("a,b\n1,2\n")
    code_files.write_codes(images / "codes.csv", ["a.png", "b.png", "c.png"], [np.eye(3)])
    data = load()
    assert (data.digest, data.num_factors) == (before, 0)
    assert "own output" in data.notes[0]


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
