import contextlib
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import disentanglement_lib  # noqa: F401  (Before TensorFlow, so that it loads quietly.)
import gin
import numpy as np
import pytest

from disent_cl.data.drawing import draw

SHARED = Path(__file__).parents[2] / "shared" / "data"
TINY_BYOL = [
    "model.training_steps = 5",
    "model.batch_size = 8",
    "backbone.num_latent = 16",
    "byol.projector = [32, 16]",
    "byol.predictor_hidden = [32]",
]
TINY_VAE = [
    "model.training_steps = 5",
    "model.batch_size = 8",
    "model.eval_steps = 2",
    "encoder.encoder_fn = @test_encoder",
    "decoder.decoder_fn = @test_decoder",
]


def pytest_configure(config):
    """Keeps the tests away from the user's data. xdist's workers inherit the folder."""
    if not hasattr(config, "workerinput"):
        root = tempfile.mkdtemp(prefix="disent_cl-tests-")
        config.add_cleanup(lambda: shutil.rmtree(root))  # It holds 3 GB of sprites.
        os.environ |= {"DISENTANGLEMENT_LIB_DATA": root, "DISENT_CL_CACHE": f"{root}/cache"}


@pytest.fixture(autouse=True)
def clean_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random.seed(0)  # Keras seeds its initialisers from it.
    yield
    gin.clear_config()


@pytest.fixture(scope="session")
def shared():
    if not SHARED.exists():
        pytest.skip("the outside data is not here")
    return SHARED


@pytest.fixture
def interrupt_once(monkeypatch):
    """A context in which training stops after its first checkpoint."""
    from disent_cl.stages.journal import Journal

    save = Journal.checkpoint

    def save_and_stop(journal, state=dict, now=False):
        save(journal, state, now=True)
        raise KeyboardInterrupt

    @contextlib.contextmanager
    def stopping():
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Journal, "checkpoint", save_and_stop)
            yield

    return stopping


def script(name):
    return str(Path(sys.executable).parent / name)


def command(name, *arguments, bindings=(), **options):
    """Runs an installed command as a user would."""
    flags = [part for binding in bindings for part in ("--gin_bindings", binding)]
    line = [script(name), *map(str, arguments), *flags]
    return subprocess.run(line, capture_output=True, text=True, **options)


def assert_one_line_error(result, *words):
    assert result.returncode != 0
    (line,) = [line for line in result.stderr.splitlines() if not line.startswith("Data:")]
    assert line.startswith("error: ")
    assert all(word in line for word in words), line


@pytest.fixture(scope="session")
def sprites(tmp_path_factory):
    """The name of a small full grid: 3 shapes x 3 scales x 4 x 4 positions, in 2 orientations."""
    cells = np.indices((3, 3, 2, 4, 4)).reshape(5, -1).T
    path = tmp_path_factory.mktemp("sprites") / "sprites.npz"
    images, names = draw(cells * [1, 2, 5, 10, 10]), ["shape", "scale", "x", "y"]
    np.savez(path, images=images, factors=cells[:, [0, 1, 3, 4]], factor_names=names)
    return f"path:{path}"


def _trained(folder, config, bindings):
    from disentanglement_lib.methods.unsupervised import train
    from disentanglement_lib.postprocessing import postprocess

    train.train_with_gin(folder / "model", False, [config], bindings)
    postprocess.postprocess_with_gin(
        folder / "model", folder / "mean", False, ["postprocess/mean.gin"]
    )
    return folder


@pytest.fixture(scope="session")
def byol(tmp_path_factory, sprites):
    """A folder with a tiny `model` and its `mean` representation."""
    bindings = [*TINY_BYOL, f"dataset.name = {sprites!r}"]
    return _trained(tmp_path_factory.mktemp("byol"), "byol.gin", bindings)


@pytest.fixture(scope="session")
def vae(tmp_path_factory, sprites):
    bindings = [*TINY_VAE, f"dataset.name = {sprites!r}", "encoder.num_latent = 3"]
    return _trained(tmp_path_factory.mktemp("vae"), "beta_vae.gin", bindings)


def results(folder, stage):
    return json.loads((Path(folder) / f"results/json/{stage}_results.json").read_text())
