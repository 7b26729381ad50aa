"""Seeded losses and scores that version 0.3.0 gave. They must not drift."""

import json
from pathlib import Path

import gin
import numpy as np
import pytest
from conftest import TINY_BYOL, TINY_VAE, results
from disentanglement_lib.methods.unsupervised import train

import disent_cl
from disent_cl.metrics.sampler import Published
from disent_cl.stages import config
from disent_cl.stages.metric_configurables import gin_sampler

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text())
SIMSIAM = ["simsiam.projector = [32, 32, 32]", "simsiam.predictor_hidden = [8]"]
MODELS = {
    "byol": TINY_BYOL,
    "simsiam": TINY_BYOL + SIMSIAM,
    "beta_vae": [*TINY_VAE, "model.estimator = True"],
}
FEW_SAMPLES = [
    *(
        f"{metric}.{count} = 400"
        for metric in ("sap_score", "dci", "med", "modularity_explicitness", "logistic_regression")
        for count in ("num_train", "num_test")
    ),
    *(
        f"{metric}.{count} = 100"
        for metric in ("beta_vae_sklearn", "factor_vae_score")
        for count in ("num_train", "num_eval")
    ),
    *(
        f"{metric}.num_train = 400"
        for metric in ("mig", "irs", "unsupervised_metrics", "dci_lasso", "cooccurrence")
    ),
    "linear_regression.num_train = 400",
    "linear_regression.num_test = 400",
    "factor_vae_score.num_variance_estimate = 400",
    "downstream_task.num_train = [100]",
    "downstream_task.num_test = 400",
    "fairness.num_train = 100",
    "fairness.num_test_points_per_class = 5",
    "bootstrap.resamples = 0",
]


def trained(name, sprites):
    bindings = [*MODELS[name], f"dataset.name = {sprites!r}", "model.precision = 'float32'"]
    train.train_with_gin(name, False, [f"{name}.gin"], bindings)
    codes = disent_cl.load(name).encode(np.load(sprites[5:])["images"][:1])
    return {"loss": results(name, "train")["loss"], "codes": codes[0, :4].tolist()}


def moments(images):
    """Codes from whole numbers alone, so that they are the same on every CPU."""
    pixels, place = images[..., 0].astype(np.float64), np.arange(64)
    rows, columns, mass = pixels.sum(axis=2), pixels.sum(axis=1), pixels.sum(axis=(1, 2))
    y, x = rows @ place / mass, columns @ place / mass
    return np.column_stack([x / 9, y / 9, mass / 80, rows.max(axis=1) / 4, (x - y) / 12])


def scored(name):
    with config.configured([f"metrics/{name}.gin"], FEW_SAMPLES):
        metric = gin.get_bindings("evaluation")["evaluation_fn"]
        given = (disent_cl.load_dataset("dsprites_full"), moments, np.random.RandomState(0))
        return metric(*given, sampler=gin_sampler(Published, *given))


@pytest.mark.parametrize("name", MODELS)
def test_losses_and_codes(name, sprites):
    found, expected = trained(name, sprites), GOLDEN["models"][name]
    assert found["loss"] == pytest.approx(expected["loss"], rel=2e-3)
    assert found["codes"] == pytest.approx(expected["codes"], abs=0.02)


@pytest.mark.parametrize("name", GOLDEN["scores"])
def test_scores_under_the_published_protocol(name):
    found, expected = scored(name), GOLDEN["scores"][name]
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=0.003)
