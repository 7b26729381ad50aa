"""The published data sets, from their files."""

import io
import json
import pickle
import shutil
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
from disentanglement_lib.data.ground_truth import dsprites as dlib_dsprites
from disentanglement_lib.data.ground_truth import named_data
from PIL import Image

import disent_cl
from disent_cl.data import datasets, download, dsprites, official, store
from disent_cl.data.drawing import draw
from disent_cl.data.feed import Feed
from disent_cl.errors import UserError


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DISENTANGLEMENT_LIB_DATA", str(tmp_path))
    return tmp_path


def test_drawn_sprites_match_the_real_ones(shared):
    real = np.load(shared / "dsprites_real_sample.npz")
    wrong = (draw(real["factors"].astype(int))[..., 0] // 255 != real["images"]).sum(axis=(1, 2))
    assert np.mean(wrong == 0) >= 0.88
    assert wrong.mean() < 0.2


def test_drawn_sprites_have_their_area_and_centre():
    square, ellipse = draw(np.array([[0, 5, 3, 31, 0], [1, 0, 11, 0, 31]]))[..., 0] > 0
    assert square.sum() == pytest.approx((2 * 9.598) ** 2, rel=0.02)
    assert ellipse.sum() == pytest.approx(np.pi * 12.768 * 7.218 / 4, rel=0.05)
    np.testing.assert_allclose(np.argwhere(square).mean(axis=0) + 0.5, [16, 48], atol=0.1)


@pytest.mark.parametrize(
    "name, theirs",
    [
        ("dsprites_full", lambda: dlib_dsprites.DSprites([1, 2, 3, 4, 5])),
        ("dsprites_noshape", lambda: dlib_dsprites.DSprites([2, 3, 4, 5])),
        ("abstract_dsprites", dlib_dsprites.AbstractDSprites),
    ],
)
def test_sprites_are_sampled_as_by_dlibs_classes(name, theirs):
    ours = named_data.get_named_ground_truth_data(name)
    assert (ours.source, ours.factors_num_values) == ("drawn", theirs().factors_num_values)
    for a, b in zip(
        *(data.sample(30, np.random.RandomState(1)) for data in (ours, theirs())), strict=True
    ):
        np.testing.assert_allclose(a, b, atol=1e-7)


def test_the_store_holds_each_sprite_at_its_factors():
    factors, images = disent_cl.load_dataset("dsprites_full").sample(50, np.random.RandomState(0))
    np.testing.assert_array_equal(images, draw(factors) / 255)


@pytest.mark.parametrize("kind", ["color", "noisy", "scream"])
def test_the_coloured_relatives_feed_training(folder, kind):
    with pytest.raises(UserError, match=r"scream\.jpg, which is missing"):
        disent_cl.load_dataset("scream_dsprites")
    (folder / "scream").mkdir()
    Image.new("RGB", (400, 500), "orange").save(folder / "scream/scream.jpg")
    feed = Feed(disent_cl.load_dataset(f"{kind}_dsprites"), 4, seed=0)
    assert feed.pixels(0).shape == (4, 64, 64, 3)
    assert np.array_equal(feed.pixels(3), feed.pixels(3)) and not np.array_equal(
        feed.pixels(3), feed.pixels(4)
    )


def test_the_official_sprites_win_where_they_are_present(folder, monkeypatch):
    images = np.random.default_rng(0).integers(2, size=(5, 64, 64), dtype=np.uint8)
    (folder / "dsprites").mkdir()
    np.savez_compressed(folder / dsprites.OFFICIAL, imgs=images, metadata={"pickled": True})
    with pytest.raises(UserError, match=r"should hold 'imgs' with shape \(737280"):
        dsprites.open_sprites()
    monkeypatch.setattr(dsprites, "COUNT", 5)
    opened, source = dsprites.open_sprites()
    assert source.startswith("official")
    np.testing.assert_array_equal(opened.take(np.arange(5))[..., 0], 255 * images)


def test_concurrent_first_use_builds_the_store_once(tmp_path):
    code = """
import time, numpy as np
from disent_cl.data.store import Contents, open_store
def read():
    print("built")
    time.sleep(1)
    return Contents(3, [np.full((3, 2, 2, 1), 7)])
print(open_store("concurrent", [], read).take(np.arange(3)).sum())
"""
    runs = [
        subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    assert sorted(" ".join(run.communicate()[0] for run in runs).split()) == [
        "84",
        "84",
        "84",
        "built",
    ]


def test_a_failed_build_leaves_no_store():
    def failing():
        yield np.zeros((1, 2, 2, 1))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.open_store("failing", [], lambda: store.Contents(2, failing()))
    assert (
        len(store.open_store("failing", [], lambda: store.Contents(2, [np.ones((2, 2, 2, 1))])))
        == 2
    )


def test_an_epoch_shows_each_image_once(sprites):
    feed = Feed(disent_cl.load_dataset(sprites), 32, seed=0)
    first, second = (
        np.concatenate([feed.rows(9 * epoch + s) for s in range(9)]) for epoch in (0, 1)
    )
    assert sorted(first) == sorted(second) == list(range(288))
    assert first.tolist() != second.tolist()


def numbered(count):
    """Images whose first pixel spells their row."""
    images = np.zeros((count, 64, 64, 3), np.uint8)
    images[:, 0, 0, 0], images[:, 0, 0, 1] = np.divmod(np.arange(count), 256)
    return images


def assert_row_major(data, sizes):
    factors, images = data.sample(40, np.random.RandomState(0))
    rows = np.round(255 * images[:, 0, 0, :2]) @ [256, 1]
    np.testing.assert_array_equal(rows, np.ravel_multi_index(factors.T, sizes))


def test_shapes3d_reads_the_public_file(folder, monkeypatch):
    monkeypatch.setattr(official.Shapes3D, "AXES", [("a", 2), ("b", 3), ("c", 4)])
    with h5py.File(folder / "3dshapes.h5", "w") as file:
        file.create_dataset("images", data=numbered(24), chunks=(5, 4, 4, 1), compression="gzip")
    assert_row_major(disent_cl.load_dataset("shapes3d"), [2, 3, 4])


@pytest.mark.parametrize("kinds", [4, 6])
def test_mpi3d_has_four_or_six_colours_and_shapes(folder, monkeypatch, kinds):
    monkeypatch.setattr(official.MPI3D, "REST", [("size", 2)])
    (folder / "mpi3d_toy").mkdir()
    np.savez_compressed(folder / "mpi3d_toy/mpi3d_toy.npz", images=numbered(2 * kinds**2))
    assert_row_major(disent_cl.load_dataset("mpi3d_toy"), [kinds, kinds, 2])


def test_the_original_cars_give_the_published_pixels_in_sorted_order(shared, folder, monkeypatch):
    (folder / "cars").mkdir()
    for file in sorted((shared / "formats/cars").iterdir(), reverse=True):
        shutil.copyfile(file, folder / "cars" / file.name)
    with pytest.raises(UserError, match=r"has 2 \.mat files, and Cars3D has 183"):
        disent_cl.load_dataset("cars3d")
    monkeypatch.setattr(official.Cars3D, "NUM_CARS", 2)
    data, real = disent_cl.load_dataset("cars3d"), np.load(shared / "cars3d_64.npz")
    chosen = real["factors"][:, 2] < 2
    np.testing.assert_array_equal(
        data.pixels(data.ids_of_cells(real["factors"][chosen])), real["images"][chosen]
    )


def write_norb_matrix(path, array):
    magic = 0x1E3D4C55 if array.dtype == np.uint8 else 0x1E3D4C54
    header = [magic, array.ndim, *array.shape, *[1] * (3 - array.ndim)]
    path.write_bytes(np.array(header, "<i4").tobytes() + array.tobytes())


def test_smallnorb_finds_each_image_by_its_factors(folder, monkeypatch):
    axes = [("category", 2), (None, 2), ("elevation", 2), ("azimuth", 3), ("lighting", 2)]
    monkeypatch.setattr(official.SmallNORB, "AXES", axes)
    cells = (
        np.random.default_rng(0)
        .permutation(np.indices((2, 2, 2, 3, 2)).reshape(5, -1).T)
        .astype("<i4")
    )
    shade = np.array([100, 0, 50, 10, 5])
    (folder / "small_norb").mkdir()
    for half, files in zip(
        np.split(cells, 2), np.reshape(official.NORB_FILES, (2, 3)), strict=True
    ):
        images = np.broadcast_to(np.uint8(half @ shade)[:, None, None, None], (24, 2, 96, 96))
        for file, array in zip(
            files, [images, half[:, 0], half[:, 1:] * np.int32([1, 1, 2, 1])], strict=True
        ):
            write_norb_matrix(folder / file, array)
    factors, images = disent_cl.load_dataset("smallnorb").sample(30, np.random.RandomState(0))
    np.testing.assert_allclose(255 * images[:, 9, 9, 0], factors @ shade[[0, 2, 3, 4]], atol=1e-3)


def test_files_in_the_official_layouts_decode(shared):
    files = [shared / "formats/smallnorb" / name.partition("/")[2] for name in official.NORB_FILES]
    contents = official.read_norb(files)
    assert np.concatenate(list(contents.chunks)).shape == (10, 64, 64, 1)
    assert contents.arrays["factors"][0, 1:].tolist() == [1, 8, 4, 0]
    for pattern, shape in ("shapes3d/*.h5", [64, 64, 3]), ("dsprites/*.hdf5", [64, 64, 1]):
        data = disent_cl.load_dataset(f"path:{next((shared / 'formats').glob(pattern))}")
        assert (data.num_images, data.observation_shape) == (5, shape)


def write_celeba(folder, form, count=12):
    """Random attributes, and faces whose crop is red where the first attribute is set."""
    rng, names = np.random.default_rng(0), [f"Attribute_{i:02}" for i in range(40)]
    attributes, splits = rng.choice([-1, 1], (count, 40)), np.arange(count) * 3 // count
    faces = np.full((count, 218, 178, 3), 255, np.uint8)
    faces[:, 30:188, 10:168] = np.where(attributes[:, :1] > 0, [200, 0, 0], [0, 0, 200])[
        :, None, None
    ]
    files = [f"{i + 1:06}.jpg" for i in range(count)]
    folder.mkdir()
    if form == "tfds":
        tfds = download.offline_tfds()
        features = {
            "image": tfds.features.Image(shape=(218, 178, 3)),
            "attributes": dict.fromkeys(names, np.bool_),
        }
        examples = [
            (i, {"image": faces[i], "attributes": dict(zip(names, attributes[i] > 0, strict=True))})
            for i in range(count)
        ]
        parts = {
            name: [e for e in examples if splits[e[0]] == k]
            for k, name in enumerate(["train", "validation", "test"])
        }
        tfds.dataset_builders.store_as_tfds_dataset(
            "celeb_a",
            "2.1.0",
            tfds.features.FeaturesDict(features),
            parts,
            data_dir=folder,
            disable_shuffling=True,
        )
        return attributes
    separator, ending = (",", "csv") if form == "kaggle" else (" ", "txt")
    heads = (
        ([",".join(["image_id", *names])], ["image_id,partition"])
        if form == "kaggle"
        else ([str(count), " ".join(names)], [])
    )
    for stem, head, table in zip(
        ["list_attr_celeba", "list_eval_partition"],
        heads,
        [attributes, splits[:, None]],
        strict=True,
    ):
        rows = [
            separator.join([file, *map(str, row)]) for file, row in zip(files, table, strict=True)
        ]
        (folder / f"{stem}.{ending}").write_text("\n".join(head + rows) + "\n")
    with zipfile.ZipFile(folder / "img_align_celeba.zip", "w") as archive:
        for file, face in zip(files, faces, strict=True):
            Image.fromarray(face).save(buffer := io.BytesIO(), "JPEG", quality=95)
            archive.writestr(f"img_align_celeba/{file}", buffer.getvalue())
        if form != "zip":
            archive.extractall(folder / "img_align_celeba" if form == "kaggle" else folder)
    if form != "zip":
        (folder / "img_align_celeba.zip").unlink()
    return attributes


@pytest.mark.parametrize("form", ["folder", "zip", "kaggle", "tfds"])
def test_celeba_in_each_form(folder, form):
    attributes = write_celeba(folder / "celeba", form)
    data = disent_cl.load_dataset("celeba")
    np.testing.assert_array_equal(data.factors, attributes > 0)
    assert (data.training_ids.tolist(), data.ids.tolist()) == ([0, 1, 2, 3], list(range(4, 12)))
    factors, images = data.sample(20, np.random.RandomState(0))
    assert images[..., 1].max() < 0.2  # The white border is cropped away.
    np.testing.assert_array_equal(images[:, 32, 32, 0] > 0.5, factors[:, 0])


def test_celeba_in_the_official_layout(shared, folder):
    shutil.copytree(shared / "formats/celeb_a", folder / "celeba")
    data = disent_cl.load_dataset("celeba")
    assert (data.num_factors, data.factor_names[1], data.factors[0, :3].tolist()) == (
        40,
        "Arched_Eyebrows",
        [0, 1, 1],
    )


def test_celeba_is_scored_by_fixing_one_attribute_and_refuses_fairness(folder, byol):
    from disentanglement_lib.evaluation import evaluate

    write_celeba(folder / "celeba", "folder", count=150)
    evaluate.evaluate_with_gin(
        byol / "mean",
        "out",
        False,
        ["metrics/factor_vae.gin"],
        [
            "dataset.name = 'celeba'",
            "factor_vae_score.num_train = 300",
            "factor_vae_score.num_eval = 300",
        ],
    )
    found = json.loads((folder / "out/results/json/evaluation_results.json").read_text())
    assert found["eval_accuracy_chance"] == pytest.approx(1 / 40, abs=0.015)
    with pytest.raises(UserError, match=r"fairness needs .* no full grid"):
        evaluate.evaluate_with_gin(
            byol / "mean", "fair", False, ["metrics/fairness.gin"], ["dataset.name = 'celeba'"]
        )


@pytest.mark.slow
def test_resnet50_on_celeba_goes_through_all_five_metrics(folder, capsys):
    from disent_cl import cli

    write_celeba(folder / "celeba", "zip", count=600)
    bindings = [
        "dataset.name = 'celeba'",
        "backbone.architecture = 'resnet50'",
        "model.batch_size = 16",
        "model.training_steps = 10",
    ]
    bindings += [
        f"{metric}.num_train = 500"
        for metric in ("beta_vae_sklearn", "factor_vae_score", "dci", "med")
    ]
    cli.main(
        [
            "run",
            "--gin_config",
            "byol.gin",
            "--output_dir",
            "out",
            *(f"--gin_bindings={b}" for b in bindings),
        ]
    )
    printed = capsys.readouterr().out
    assert all(
        name in printed for name in ("BetaVAE", "FactorVAE", "MIG (pca)", "SAP (pca)", "DCI")
    )
    assert disent_cl.load("out/postprocessed/pca").encode(np.zeros((64, 64, 3))).shape == (40,)


def test_dsprites_has_the_attributes_of_dlibs_class():
    ours, theirs = disent_cl.load_dataset("dsprites_full"), dlib_dsprites.DSprites([1, 2, 3, 4, 5])
    assert (ours.images.shape, ours.factor_sizes) == ((737280, 64, 64), [1, 3, 6, 40, 32, 32])
    assert ours.latent_factor_indices == theirs.latent_factor_indices
    row = np.dot([0, 2, 3, 7, 30, 1], ours.factor_bases)
    np.testing.assert_array_equal(
        ours.images[row], draw(np.array([[2, 3, 7, 30, 1]]))[0, ..., 0] & 1
    )


@pytest.mark.parametrize(
    "index", [3, -1, [5, 2], np.s_[2:9:3], np.s_[..., 0], np.s_[4, 10:20], np.arange(288) > 280]
)
def test_images_index_like_an_array_in_the_order_of_the_cells(sprites, index):
    saved = np.load(sprites[5:])
    expected = saved["images"][np.lexsort(saved["factors"].T[::-1])] / 255
    np.testing.assert_allclose(disent_cl.load_dataset(sprites).images[index], expected[index])


@pytest.mark.parametrize("name", ["dsprites_full", "color_dsprites", "abstract_dsprites", "own"])
def test_a_data_set_pickles_small_and_samples_the_same(sprites, name):
    data = disent_cl.load_dataset(sprites if name == "own" else name)
    packed = pickle.dumps(data)
    assert len(packed) < 20_000
    samples = (d.sample(5, np.random.RandomState(0))[1] for d in (data, pickle.loads(packed)))
    np.testing.assert_array_equal(*samples)


@pytest.mark.parametrize("foreign", [False, True])
def test_distinct_gives_each_image_once_with_its_factors(sprites, foreign):
    saved, data = np.load(sprites[5:]), disent_cl.load_dataset(sprites)
    batches = (datasets.ForeignData(data) if foreign else data).distinct(np.random.RandomState(0))
    found = [
        ((255 * image).astype(np.uint8).tobytes(), *row)
        for batch in batches
        for image, row in zip(batch.observations, batch.factors, strict=True)
    ]
    rows = zip(saved["images"], saved["factors"], strict=True)
    assert sorted(found) == sorted((image.tobytes(), *row) for image, row in rows)


def test_one_label_or_a_continuous_factor_is_no_grid():
    images, rng = np.zeros((400, 8, 8), np.uint8), np.random.default_rng(0)
    np.savez("one.npz", images=images, factors=np.arange(400) % 2)
    np.savez("two.npz", images=images, factors=np.c_[np.arange(400) % 2, rng.random(400)])
    assert not any(disent_cl.load_dataset(f"path:{n}.npz").is_grid for n in ("one", "two"))
