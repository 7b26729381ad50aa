"""Settings that make no sense are refused by name."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
from disentanglement_lib.methods.unsupervised import train

from disent_cl.errors import ConfigError, require_between, require_count, require_seed


@pytest.mark.parametrize("value", [math.inf, math.nan, 10**400, True, "1", None, -1])
def test_a_number_is_finite_and_no_boolean(value):
    with pytest.raises(ConfigError, match=r"rate=.*Bind a finite number of at least 0\."):
        require_between("rate", value, 0)


@pytest.mark.parametrize("value", [0, 11, 2.0, True, "2"])
def test_a_count_is_whole_and_within_its_limits(value):
    require_count("size", np.int64(10), most=10)
    with pytest.raises(ConfigError, match=r"size=.*Bind a whole number from 1 to 10\."):
        require_count("size", value, most=10)


def test_true_is_no_seed():
    with pytest.raises(ConfigError, match="seed=True"):
        require_seed("seed", True)


@pytest.mark.parametrize(
    "file, binding",
    [
        ("byol", "optimization.learning_rate = 1e999"),
        ("byol", "optimization.learning_rate = '1e-3'"),
        ("byol", "backbone.num_latent = 100000000"),
        ("byol", "backbone.weight_standardization = 'False'"),
        ("byol", "augmentation.crop_area = (True, True)"),
        ("byol", "byol.projector = [100000000, 8]"),
        ("byol", "byol.predictor_hidden = [True]"),
        ("byol", "byol.target_decay = True"),
        ("byol", "model.batch_size = 100000000"),
        ("byol", "model.batch_size = 1"),
        ("byol", "model.training_epochs = 1e999"),
        ("byol", "model.snapshot_steps = 100"),
        ("byol", "model.snapshot_steps = [100000]"),
        ("byol", "model.init_from = 3"),
        ("simclr", "simclr.temperature = 0"),
        ("moco", "moco.queue_size = 288"),
        ("moco", "backbone.norm = 'batch'"),
        ("barlow_twins", "barlow_twins.redundancy = -1"),
        ("vicreg", "vicreg.variance = 1e999"),
        ("beta_vae", "vae.beta = 1e999"),
        ("beta_vae", "vae.beta = True"),
        ("beta_vae", "vae/AdamOptimizer.learning_rate = 1e999"),
        ("beta_vae", "encoder.num_latent = 100000000"),
        ("beta_vae", "model.snapshot_steps = [300001]"),
    ],
)
def test_a_senseless_setting_is_refused_before_any_work(file, binding, sprites):
    bindings = [f"dataset.name = {sprites!r}", "model.batch_size = 8", binding]
    with pytest.raises(ConfigError, match=binding.partition(" ")[0]):
        train.train_with_gin("m", False, [f"{file}.gin"], bindings)
    assert not os.listdir()


def test_methods_are_read_without_a_framework():
    line = "import sys, disent_cl.stages.configurables; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", line], text=True).split()
    assert "disent_cl.methods.vicreg" in loaded
    assert not {"keras", "tensorflow", "jax"} & set(loaded)
