"""The training stage: resuming, continuing, starting from another model, and snapshots."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import TINY_BYOL, TINY_VAE, command, results, script
from disentanglement_lib.methods.unsupervised import train
from disentanglement_lib.postprocessing import postprocess

import disent_cl
from disent_cl.errors import UserError

PROBE = np.random.default_rng(0).random((4, 64, 64, 1))
TINY = {
    "byol": TINY_BYOL,
    "beta_vae": [*TINY_VAE, "encoder.num_latent = 3"],
    "estimator": [*TINY_VAE, "encoder.num_latent = 3", "model.estimator = True"],
    "moco": [*TINY_BYOL, "moco.projector = [16, 8]"],
}

FILES = {name: f"{name}.gin" for name in TINY} | {"estimator": "beta_vae.gin"}


def codes(folder):
    return disent_cl.load(folder).encode(PROBE)


def provenance(folder):
    return json.loads(Path(folder, "results/json/train_provenance.json").read_text())


def assert_same_weights(first, second):
    first, second = (dict(np.load(Path(folder, "weights.npz"))) for folder in (first, second))
    np.testing.assert_equal(first, second)


@pytest.fixture
def fit(sprites):
    """Trains a tiny model. Keywords are settings of `model`."""

    def run(folder, name="byol", *bindings, overwrite=False, **settings):
        lines = [*TINY[name], f"dataset.name = {sprites!r}", *bindings]
        lines += [f"model.{key} = {value!r}" for key, value in settings.items()]
        train.train_with_gin(folder, overwrite, [FILES[name]], lines)

    return run


@pytest.fixture
def interrupt(fit, interrupt_once):
    """Like `fit`, but stops after the first checkpoint."""

    def run(*arguments, **settings):
        with interrupt_once():
            fit(*arguments, **settings)

    return run


@pytest.mark.parametrize("name, steps", [("byol", 100), ("estimator", 1500)])
@pytest.mark.long
def test_a_killed_run_resumes_to_the_same_weights(fit, sprites, name, steps, capfd):
    """The unbroken run keeps no snapshots, so they do not change the weights either."""
    settings = {"training_steps": steps, "checkpoint_seconds": 0, "snapshot_steps": [3, steps - 1]}
    bindings = [*TINY[name], f"dataset.name = {sprites!r}"]
    bindings += [f"model.{key} = {value}" for key, value in settings.items()]
    flags = [f"--gin_config={FILES[name]}", "--model_dir=m"]
    flags += [f"--gin_bindings={binding}" for binding in bindings]
    with subprocess.Popen([script("dlib_train"), *flags]) as process:
        while process.poll() is None and not os.path.exists("m.partial/stage.json"):
            time.sleep(0.01)
        process.kill()
    assert not os.path.exists("m")
    with pytest.raises(UserError, match=r"model\.batch_size was 8 and is now 4"):
        fit("m", name, **settings, batch_size=4)
    fit("m", name, **settings | {"checkpoint_seconds": 30})
    assert "Resuming" in capfd.readouterr().err
    fit("whole", name, training_steps=steps)
    np.testing.assert_array_equal(codes("m"), codes("whole"))
    ours, whole = (json.loads(Path(f, "curves.json").read_text())["rows"] for f in ("m", "whole"))
    assert [row for row in ours if 5 < row["step"] < steps - 1] == [
        row for row in whole if 5 < row["step"] < steps
    ]
    assert set(os.listdir("m/snapshots")) == {"step3", f"step{steps - 1}"}
    assert not os.path.exists("m.partial")


@pytest.mark.slow
def test_a_checkpoint_of_format_1_resumes_by_position(fit, interrupt):
    interrupt("m", training_steps=8)
    saved = dict(np.load("m.partial/checkpoint.npz"))
    order = ["encoder", "projector", "predictor", "target", "optimizer0"]
    places = [[*name.split("_")[0].split("/"), name] for name in saved if "/" in name]
    places.sort(key=lambda place: (order.index(place[0]), int(place[1])))
    arrays = [saved[name] for _, _, name in places]
    np.savez("m.partial/checkpoint.npz", *arrays, rows=saved["rows"], elapsed=saved["elapsed"])
    fit("m", training_steps=8)
    fit("whole", training_steps=8)
    assert_same_weights("m", "whole")


@pytest.mark.parametrize(
    "name, file", [("byol", "checkpoint.npz"), ("estimator", "tf_checkpoint/*.data-*")]
)
def test_a_damaged_checkpoint_is_named_and_overwrite_starts_again(fit, interrupt, name, file, byol):
    interrupt("m", name)
    (path,) = Path("m.partial").glob(file)
    whole = path.read_bytes()
    middle = len(whole) // 2
    for damaged in b"", whole[:middle], whole[:middle] + b"noise" + whole[middle + 5 :]:
        path.write_bytes(damaged)
        with pytest.raises(UserError, match=r"m\.partial/\S+ is damaged\. Add --overwrite"):
            fit("m", name)
    fit("m", name, overwrite=True)
    if name == "estimator":
        fit("whole", name)
    np.testing.assert_array_equal(codes("m"), codes(byol / "model" if name == "byol" else "whole"))


@pytest.mark.long
def test_a_raised_length_continues_to_the_weights_of_an_unbroken_run(fit, interrupt, capfd):
    fit("m", "moco", training_steps=3, snapshot_steps=[2])
    short, first_snapshot = codes("m"), results("m/snapshots/step2", "train")
    longer = {"training_steps": 12, "snapshot_steps": [2, 3, 7]}
    interrupt("m", "moco", **longer)
    assert "Continuing m from step 3" in capfd.readouterr().err
    np.testing.assert_array_equal(codes("m"), short)
    fit("m", "moco", **longer)
    fit("whole", "moco", training_steps=12)
    assert_same_weights("m", "whole")
    assert results("m", "train")["loss"] == results("whole", "train")["loss"]
    assert results("m/snapshots/step2", "train") == first_snapshot
    postprocess.postprocess_with_gin("m/snapshots/step3", "r", False, ["postprocess/mean.gin"])
    np.testing.assert_array_equal(codes("r"), short)
    assert results("m/snapshots/step7", "train")["global_step"] == 7
    found = provenance("m/snapshots/step7")
    assert (found["snapshot"], found["family"], found["queue_size"]) == (7, "MoCo v2", 72)


def test_a_run_that_cannot_continue_says_why_and_stays(fit, byol):
    def refused(folder, name, *bindings, why, **settings):
        before = results(folder, "train")
        with pytest.raises(UserError, match=f"cannot continue: .*{why}.*--overwrite"):
            fit(folder, name, *bindings, **settings)
        assert results(folder, "train") == before

    shutil.copytree(byol / "model", "m")
    refused("m", "byol", training_steps=4, why="past step 4")
    refused("m", "byol", training_steps=9, snapshot_steps=[2], why="no snapshot at step 2")
    os.remove("m/weights.npz")
    refused("m", "byol", training_steps=9, why="holds no weights")
    fit("v", "estimator")
    refused("v", "estimator", training_steps=9, why="dlib's Estimator")
    fit("v", "estimator", training_steps=9, overwrite=True)
    assert (results("v", "train")["global_step"], provenance("v")["family"]) == (9, "VAE")
    cosine = "optimization.optimizer = 'sgd'"
    fit("c", "byol", cosine, training_steps=0)
    refused("c", "byol", cosine, training_steps=9, why="schedule")


def test_another_method_starts_from_a_model_on_other_data(fit, byol, sprites, capfd):
    images = np.load(sprites[5:])["images"][:40]
    np.savez("colour.npz", images=images * np.uint8([1, 0, 1]))
    colour, start = "dataset.name = 'path:colour.npz'", str(byol / "model")
    fit("m", "moco", colour, init_from=start, training_steps=0)
    assert capfd.readouterr().err.count("model: encoder\n") == 1
    np.testing.assert_allclose(codes("m"), codes(start), atol=1e-4)
    saved = np.load("m/weights.npz")
    np.testing.assert_array_equal(saved["target/0_kernel"], saved["encoder/0_kernel"])
    assert saved["task/0_queue"].shape == (10, 8)
    with pytest.raises(UserError, match="other shapes"):
        fit("wide", "byol", "backbone.num_latent = 32", init_from=start)
    with pytest.raises(UserError, match=r"would replace model\.init_from"):
        fit("m", "moco", init_from="m", overwrite=True)
    with pytest.raises(UserError, match="another kind of model"):
        fit("v", "estimator", init_from=start)


def test_the_estimator_starts_from_a_snapshot_with_a_new_optimiser(fit):
    import tensorflow as tf

    fit("m", "estimator", training_steps=7, snapshot_steps=[0, 5])
    fit("short", "estimator")
    np.testing.assert_array_equal(codes("m/snapshots/step5"), codes("short"))
    assert disent_cl.load("m/snapshots/step0").unit_prior
    start = {"init_from": "m/snapshots/step5", "random_seed": 1}
    fit("next", "beta_vae", training_steps=2, snapshot_steps=[0], **start)
    np.testing.assert_array_equal(codes("next/snapshots/step0"), codes("short"))
    assert 0 < np.abs(codes("next") - codes("short")).max() < 2
    saved = tf.train.load_checkpoint("next/snapshots/step0/tf_checkpoint")
    slots = [name for name in saved.get_variable_to_shape_map() if name.endswith("/Adam")]
    assert slots and not any(saved.get_tensor(name).any() for name in slots)
    with pytest.raises(UserError, match="other shapes"):
        fit("wide", "beta_vae", "encoder.num_latent = 4", **start)


def test_instance_norm_collapses_and_the_run_says_so(fit, byol, capfd):
    fit("m", "byol", "backbone.norm = 'instance'")
    assert "the encoder collapsed" in capfd.readouterr().err
    assert results("m", "train")["collapsed"] and not results(byol / "model", "train")["collapsed"]


def test_simsiam_with_sgd_batch_norm_and_epochs(sprites):
    bindings = [
        f"dataset.name = {sprites!r}",
        "model.batch_size = 32",
        "model.training_epochs = 2",
        "backbone.num_latent = 16",
        "backbone.norm = 'batch'",
        "backbone.weight_standardization = True",
        "optimization.optimizer = 'sgd'",
        "optimization.learning_rate = 0.05",
        "simsiam.projector = [32, 32, 32]",
        "simsiam.predictor_hidden = [8]",
    ]
    train.train_with_gin("m", False, ["simsiam.gin"], bindings)
    rows = json.loads(Path("m/curves.json").read_text())["rows"]
    assert rows[-1]["step"] == 2 * 288 // 32
    assert rows[-1]["loss"] < rows[0]["loss"]


def on_jax(sprites, *bindings):
    bindings = [*TINY_BYOL, f"dataset.name = {sprites!r}", *bindings]
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    flags = ["--gin_config=byol.gin", "--model_dir=m"]
    return command("dlib_train", *flags, bindings=bindings, env=environment)


@pytest.mark.long
def test_a_model_trained_on_jax_is_read_on_tensorflow(fit, sprites):
    run = on_jax(sprites)
    assert run.returncode == 0, run.stderr
    fit("same", init_from="m", training_steps=0)
    np.testing.assert_allclose(codes("m"), codes("same"), atol=1e-3)
    assert "trial" not in os.listdir("m")


UNEXPORTABLE = """
import gin, keras

@gin.register
def fixed_batch(backbone, dtype):
    def flatten(x):
        return keras.ops.reshape(x, (int(x.shape[0]), 64 * 64 * 3))[:, :16]
    return keras.layers.Lambda(flatten, (16,))
"""


@pytest.mark.long
def test_what_jax_cannot_export_is_refused_before_training(sprites):
    Path("rigid.py").write_text(UNEXPORTABLE)
    run = on_jax(sprites, "import rigid", "backbone.architecture = @fixed_batch")
    assert run.returncode and "Training" not in run.stderr and "Traceback" not in run.stderr
    assert run.stderr.splitlines()[-1].startswith("error: JAX cannot export")


def test_a_vae_trains_with_our_encoder_and_its_batch_statistics(fit):
    import tensorflow as tf

    ours = ["backbone.norm = 'batch'", "backbone.num_latent = 16"]
    for name in "estimator", "beta_vae":
        fit(name, name, "encoder.encoder_fn = @backbone_encoder", *ours)
        assert codes(name).shape == (4, 3)
    saved = tf.train.load_checkpoint("estimator/tf_checkpoint")
    assert np.abs(saved.get_tensor("encoder/backbone/4_mean")).max() > 0
    assert np.abs(saved.get_tensor("encoder/backbone/0_kernel/Adam")).max() > 0
    assert np.abs(np.load("beta_vae/weights.npz")["encoder/4_mean"]).max() > 0
