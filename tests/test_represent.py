"""Representations: their steps, their folders and the cache of their codes."""

import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import gin
import numpy as np
import pytest
from conftest import results
from disentanglement_lib.evaluation import evaluate
from disentanglement_lib.postprocessing import postprocess

import disent_cl
from disent_cl.errors import ConfigError, DataError, UserError
from disent_cl.represent import steps
from disent_cl.represent.chain import Chain
from disent_cl.represent.encoder import ModuleEncoder
from disent_cl.represent.representation import Representation
from disent_cl.stages.postprocess_configurables import transformed_representation

PROBE = np.random.default_rng(0).random((4, 64, 64, 1), np.float32)
CHAIN = [
    "transformed_representation.steps = "
    "[@standardize(), @pca(), @ica(), @rotation(), @unit_length()]",
    "pca.num_components = 4",
    "transformed_representation.num_samples = 500",
]


def postprocessed(model, name="pca", bindings=(), folder=None):
    folder = Path(folder or name)
    postprocess.postprocess_with_gin(model, folder, False, [f"postprocess/{name}.gin"], [*bindings])
    return folder


def with_plain_tensorflow(folder, images):
    import tensorflow as tf

    module = tf.saved_model.load(str(folder / "tfhub"), tags=[])
    return module.signatures["representation"](images=tf.constant(images))["default"].numpy()


@pytest.fixture
def encoded(monkeypatch, tmp_path):
    """The images that encoders are run on, without the padding, from an empty cache."""
    monkeypatch.setenv("DISENT_CL_CACHE", str(tmp_path / "cache"))
    seen, encode = [], ModuleEncoder.__call__

    def counting(self, images):
        seen.extend(image for image in images if image.any())
        return encode(self, images)

    monkeypatch.setattr(ModuleEncoder, "__call__", counting)
    return seen


def transformed(codes, *chosen):
    return steps.fit_chain(chosen, codes, 3, np.random.RandomState(0)).apply(codes)


def test_postprocessing_steps_do_what_they_say():
    from sklearn.decomposition import PCA

    rng = np.random.default_rng(0)
    codes = (rng.normal(size=(500, 14)) @ rng.normal(size=(14, 14))).astype(np.float32)
    expected = PCA(10).fit_transform(codes.astype(float))
    np.testing.assert_allclose(np.abs(transformed(codes, steps.PCA())), np.abs(expected), atol=1e-4)
    np.testing.assert_array_equal(transformed(codes[:, :10], steps.PCA()), codes[:, :10])
    np.testing.assert_allclose(transformed(codes, steps.Standardize()).std(axis=0), 1, rtol=1e-5)
    lengths = np.linalg.norm(transformed(codes, steps.UnitLength()), axis=1)
    np.testing.assert_allclose(lengths, 1, rtol=1e-6)
    turned = transformed(codes, steps.Rotation(1))
    np.testing.assert_allclose(turned @ turned.T, codes @ codes.T, atol=1e-3)
    assert np.abs(turned - codes).mean() > 0.1


def test_ica_unmixes_independent_sources_beside_a_dead_code():
    rng = np.random.default_rng(0)
    sources = rng.uniform(size=(3000, 3))
    mixed = np.column_stack([sources @ rng.normal(size=(3, 3)), np.ones(3000)])
    found = transformed(mixed, steps.ICA())
    assert np.abs(np.corrcoef(sources.T, found[:, :3].T)[:3, 3:]).max(axis=1).min() > 0.99


def test_unrepeated_drops_harmonics_products_and_dead_codes():
    x, y, z = np.random.default_rng(0).uniform(-1, 1, (3, 2000))
    codes = np.column_stack([np.ones(2000), x, np.cos(3 * x), 50 * y, x * y, z / 50, z**3])
    kept = transformed(codes, steps.Unrepeated())
    np.testing.assert_allclose(kept, codes[:, [1, 3, 5]], rtol=1e-5)
    few_images = np.tile(np.column_stack([x, y, z])[:200], (50, 1))
    assert transformed(few_images, steps.Unrepeated()).shape[1] == 3
    assert transformed(np.ones((2, 3)), steps.Unrepeated()).shape == (2, 1)


def test_very_wide_codes_are_reduced_without_a_square_matrix_and_not_mixed():
    codes = np.random.default_rng(0).normal(size=(40, 20_000)).astype(np.float32)
    tracemalloc.start()
    reduced = transformed(codes, steps.PCA(3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    lengths = np.linalg.svd(codes - codes.mean(axis=0), compute_uv=False)
    np.testing.assert_allclose(np.linalg.norm(reduced, axis=0), lengths[:3], rtol=1e-4)
    for step in steps.ICA(), steps.Rotation():
        with pytest.raises(ConfigError, match=r"Put @pca\(\) before it"):
            transformed(codes, step)


@pytest.mark.parametrize("width, count", [(3, 3), (10, 10), (130, 7), (500, 500)])
def test_a_rows_steps_do_not_depend_on_its_company(width, count):
    rng = np.random.default_rng(width)
    chain = Chain.of(subtract=rng.random(width), project=rng.random((width, count)), normalize=0)
    codes, chosen = rng.normal(size=(150, width)).astype(np.float32), rng.permutation(150)
    together = chain.apply(codes)
    for rows in chosen[:0], chosen[:1], chosen[:70]:
        np.testing.assert_array_equal(chain.apply(codes[rows]), together[rows])


@pytest.mark.parametrize(
    "binding",
    [
        "pca.num_components = 0",
        "pca.num_components = 501",
        "pca.rotate_narrow = 'no'",
        "ica.max_iterations = 0",
        "rotation.seed = -1",
        "transformed_representation.steps = [@pca]",
        "transformed_representation.steps = @pca()",
        "transformed_representation.num_samples = 1",
        "transformed_representation.num_samples = 1000000000",
    ],
)
def test_senseless_settings_are_refused_before_the_model_is_looked_at(binding):
    with pytest.raises(ConfigError, match=binding.split()[0]):
        postprocessed("absent", bindings=[*CHAIN, binding])
    assert not os.listdir()


def test_a_chain_gives_the_same_codes_here_in_tensorflow_and_in_hub(byol, sprites):
    from disent_cl.compat import hub

    folder, images = postprocessed(byol / "model", bindings=CHAIN), np.load(sprites[5:])["images"]
    found = disent_cl.load(folder).encode(images)
    assert found.shape == (288, 4)
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(np.cov(found.T), np.eye(4) / 4, atol=0.08)
    images = np.float32(images / images.max())
    np.testing.assert_allclose(with_plain_tensorflow(folder, images), found, atol=1e-3)
    with hub.eval_function_for_module(str(folder / "tfhub")) as function:
        np.testing.assert_allclose(function({"images": images}, "representation"), found, atol=1e-3)
    (folder / "steps.npz").unlink()  # As in a folder of release 0.3.0.
    np.testing.assert_allclose(disent_cl.load(folder).encode(images), found, atol=1e-3)


def test_a_model_of_stock_dlib_gives_a_module_that_stands_alone(shared, sprites):
    shutil.copytree(shared / "dlib_model_250/model", "model", copy_function=shutil.copyfile)
    data = [f"dataset.name = {sprites!r}"]
    folder = postprocessed("model", bindings=[*CHAIN, *data])
    means, representation = disent_cl.load("model"), disent_cl.load(folder)
    assert means.unit_prior and not representation.unit_prior and means.fit == "crop"
    assert means.encoder.digest == representation.encoder.digest
    expected = representation.steps.apply(means(PROBE))
    os.rename("model", "elsewhere")
    np.testing.assert_allclose(disent_cl.load(folder)(PROBE), expected, atol=1e-5)
    np.testing.assert_allclose(with_plain_tensorflow(folder, PROBE), expected, atol=1e-3)
    assert disent_cl.load(shared / "dlib_tf1_run/postprocessed/mean").unit_prior


def test_steps_are_fitted_on_the_same_samples_with_and_without_the_cache(byol, sprites):
    model, data = disent_cl.load(byol / "model"), disent_cl.load_dataset(sprites)
    folder = postprocessed(byol / "model", "pca_ica", [CHAIN[2]])
    arguments = data, lambda images: {"mean": model(images)}, np.random.RandomState(0), ""
    chain, _ = transformed_representation(*arguments, [steps.PCA(), steps.ICA()], 500)
    np.testing.assert_array_equal(disent_cl.load(folder)(PROBE), chain.apply(model(PROBE)))


@gin.configurable
def doubled_mean_representation(data, gaussian_encoder, random_state, save_path):
    assert gaussian_encoder(PROBE)["logvar"].shape == (4, 3)
    ours, _ = transformed_representation(data, gaussian_encoder, random_state, save_path)
    return lambda mean, logvar: 2 * ours(mean, logvar), None


def test_a_users_function_may_build_on_our_steps(vae):
    own = "postprocess.postprocess_fn = @doubled_mean_representation"
    doubled = disent_cl.load(postprocessed(vae / "model", "scaled", [own], "own"))
    scaled = disent_cl.load(postprocessed(vae / "model", "scaled"))
    np.testing.assert_allclose(doubled(PROBE), 2 * scaled(PROBE), atol=1e-4)
    assert doubled.encoder.digest != scaled.encoder.digest
    assert not doubled.unit_prior and not scaled.unit_prior


def test_a_sampled_representation_follows_its_seed_and_is_not_cached(vae, byol, sprites):
    folder = postprocessed(vae / "model", "sampled")
    first, second = Representation(folder, 1), Representation(folder, 1)
    np.testing.assert_array_equal(first(PROBE), second(PROBE))
    assert not np.array_equal(first(PROBE), first(PROBE))
    with first.looked_up(disent_cl.load_dataset(sprites)) as (_, function):
        assert function is first
    assert first.is_random and not Representation(vae / "mean").is_random
    assert first.unit_prior and Representation(vae / "mean").unit_prior
    assert not Representation(byol / "mean").unit_prior


@pytest.mark.parametrize("fit", ["squash", "pad", None])
def test_arrays_are_fitted_as_the_models_images_were(byol, fit):
    from disent_cl.data import decoding

    file = shutil.copytree(byol / "mean", Path("r")) / "results/json/train_config.json"
    settings = {k: v for k, v in json.loads(file.read_text()).items() if k != "dataset.fit"}
    file.write_text(json.dumps(settings | ({"dataset.fit": repr(fit)} if fit else {})))
    wide = np.random.default_rng(0).integers(256, size=(2, 40, 90, 1), dtype=np.uint8)
    square, representation = decoding.from_array(wide, 255, "", fit or "crop"), disent_cl.load("r")
    np.testing.assert_array_equal(representation.encode(wide), representation.encode(square))


def test_every_postprocessing_and_metric_shares_the_encoders_codes(byol, sprites, encoded):
    data = disent_cl.load_dataset(sprites)
    folders = [byol / "mean", *(postprocessed(byol / "model", name) for name in ("pca", "rotated"))]
    for number, folder in enumerate(folders):
        evaluate.evaluate_with_gin(folder, f"e{number}", False, ["metrics/mig.gin"])
    assert len(encoded) == 288
    assert len({results(f"e{number}", "evaluation")["discrete_mig"] for number in range(3)}) == 3
    ids = np.random.default_rng(0).integers(288, size=100)
    for representation in map(disent_cl.load, folders):
        with representation.looked_up(data) as (_, function):
            np.testing.assert_array_equal(function(ids), representation(data.observations(ids)))


WITHOUT_TENSORFLOW = """
import sys
from disent_cl.host import commands
commands.start()
from disentanglement_lib.evaluation import evaluate
from disentanglement_lib.postprocessing import postprocess
for name in "mean", "rotated":
    postprocess.postprocess_with_gin(sys.argv[1], name, False, [f"postprocess/{name}.gin"])
evaluate.evaluate_with_gin("rotated", "cached", False, ["metrics/mig.gin"])
assert "tensorflow" not in sys.modules
"""


def test_stages_whose_codes_are_cached_do_not_start_tensorflow(byol):
    folder = postprocessed(byol / "model", "rotated", folder="first")
    evaluate.evaluate_with_gin(folder, "here", False, ["metrics/mig.gin"])
    subprocess.run([sys.executable, "-c", WITHOUT_TENSORFLOW, byol / "model"], check=True)
    here, cached = (
        json.loads(Path(name, "results/aggregate/evaluation.json").read_text())
        for name in ("here", "cached")
    )
    key = "evaluation_results.discrete_mig"
    assert here[key] == cached[key] and here.keys() == cached.keys()


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize(
    "name", ["steps.npz", "tfhub/saved_model.pb", "results/json/train_config.json"]
)
def test_a_damaged_file_is_named(byol, name, kept):
    file = shutil.copytree(byol / "mean", Path("r")) / name
    os.truncate(file, int(kept * file.stat().st_size))
    with pytest.raises(DataError, match=f"r/{name.split('/')[0]}.* is damaged"):
        Representation(Path("r"))


def test_a_replaced_folder_never_gives_another_encoders_codes(byol, vae):
    shutil.copytree(byol / "mean", "r")
    loaded, waiting = disent_cl.load("r"), Representation(Path("r"))
    shutil.rmtree("r")
    shutil.copytree(vae / "mean", "r")
    np.testing.assert_array_equal(loaded(PROBE), disent_cl.load(byol / "model")(PROBE))
    with pytest.raises(DataError, match="replaced"):
        waiting(PROBE)


def test_steps_of_a_later_release_are_refused():
    np.savez("steps.npz", format_version=2)
    with pytest.raises(UserError, match="Upgrade"):
        Chain.load(Path("steps.npz"))
