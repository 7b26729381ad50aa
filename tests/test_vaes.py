"""dlib's VAEs on our trainer, with dlib's own graphs as the oracle."""

import json
from pathlib import Path
from unittest import mock

import gin
import numpy as np
import pytest
import tensorflow as tf
from conftest import TINY_VAE, results
from disentanglement_lib.methods.unsupervised import train, vae
from studies import own_module

import disent_cl
from disent_cl.compat import hub
from disent_cl.data.feed import Feed
from disent_cl.engine import device
from disent_cl.methods import vaes
from disent_cl.methods.training import Training
from disent_cl.stages import config

v1 = tf.compat.v1
STEP = 40_000  # Where the annealed capacity is on its way.
SMALL = ["encoder.encoder_fn = @test_encoder", "decoder.decoder_fn = @test_decoder"]
CASES = {
    "beta_vae": ("beta_vae", []),
    "dense, tanh": (
        "beta_vae",
        [
            "encoder.encoder_fn = @fc_encoder",
            "decoder.decoder_fn = @fc_decoder",
            "reconstruction_loss.activation = 'tanh'",
            "bernoulli_loss.subtract_true_image_entropy = True",
        ],
    ),
    "l2": ("beta_vae", [*SMALL, "reconstruction_loss.loss_fn = @l2_loss"]),
    **{
        name: (f"vaes/{name}", SMALL)
        for name in ("annealed_vae", "beta_tc_vae", "dip_vae_i", "dip_vae_ii", "factor_vae")
    },
}


def dlibs(model, weights, batch):
    """Its losses, each with the gradients for all weights, given ours and our noise."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        step = v1.train.get_or_create_global_step()

        def shuffle(codes):
            return tf.transpose(tf.gather(tf.transpose(codes), batch["shuffle"].T, batch_dims=1))

        with (
            mock.patch.object(vae.tf, "random_normal", lambda *_: batch["noise"]),
            mock.patch.object(vae, "shuffle_codes", shuffle),
        ):
            images = tf.constant(batch["pixels"] / 255, tf.float32)
            losses = [model.model_fn(images, None, v1.estimator.ModeKeys.EVAL, {}).loss]
        if isinstance(model, vae.FactorVAE):
            losses.append(-graph.get_tensor_by_name("discriminator_loss:0"))
        parts = ["encoder", "decoder", "discriminator"]
        variables = [variable for part in parts for variable in v1.trainable_variables(part)]
        for variable, value in zip([step, *variables], [STEP, *weights], strict=True):
            variable.load(value, session)
        gradients = [tf.gradients(x, variables, unconnected_gradients="zero") for x in losses]
        return session.run([*zip(losses, gradients, strict=True)])


@pytest.mark.parametrize("case", CASES)
def test_loss_and_gradients_equal_dlibs(case):
    file, bindings = CASES[case]
    rng = np.random.default_rng(0)
    np.savez("colour.npz", images=rng.integers(256, size=(8, 64, 64, 3), dtype=np.uint8))
    with config.configured([f"{file}.gin"], bindings):
        model = gin.get_bindings("model")["model"]
        method = vaes.BY_DLIBS_CLASS[type(model).__name__](**vars(model))
        feed = Feed(disent_cl.load_dataset("path:colour.npz"), 6, seed=0)
        run = Training(method, feed, 2 * STEP, "float32")
        batch, variables = run.batch(STEP), run.task.trainable_variables
        for variable in variables:  # So that no bias is zero.
            variable.assign(variable + rng.normal(0, 0.005, variable.shape))
        expected = dlibs(model, [variable.numpy() for variable in variables], batch)
    for update, (loss, gradients) in zip(run.trainer.updates, expected, strict=True):
        with device.fusing(True), tf.GradientTape() as tape:
            found = update.loss(tf.nest.map_structure(tf.constant, batch))
        assert float(found) == pytest.approx(loss, rel=1e-5)
        by_id = dict(zip(map(id, variables), gradients, strict=True))
        slopes = tape.gradient(found, list(update.variables))
        for variable, slope in zip(update.variables, slopes, strict=True):
            theirs = by_id[id(variable)]
            assert np.linalg.norm(slope - theirs) <= 1e-4 * np.linalg.norm(theirs)


@pytest.fixture
def fit(sprites):
    def run(folder, *bindings, file="beta_vae.gin"):
        lines = [*TINY_VAE, f"dataset.name = {sprites!r}", "model.precision = 'float32'"]
        train.train_with_gin(folder, False, [file], [*lines, *bindings])

    return run


def test_the_folder_has_the_estimators_signatures_keys_and_settings(fit):
    fit("ours", "discriminator/AdamOptimizer.beta2 = 0.8", file="vaes/factor_vae.gin")
    fit(
        "dlibs",
        "discriminator/AdamOptimizer.beta2 = 0.8",
        "model.estimator = True",
        file="vaes/factor_vae.gin",
    )
    assert Path("ours/weights.npz").exists() and Path("dlibs/tf_checkpoint").exists()
    assert results("ours", "train").keys() >= results("dlibs", "train").keys()

    def signatures(folder):
        return {
            (name, key, tuple(size.size for size in info.tensor_shape.dim))
            for name, signature in hub.Module(f"{folder}/tfhub").signatures.items()
            for key, info in (*signature.inputs.items(), *signature.outputs.items())
        }

    assert signatures("ours") == signatures("dlibs")
    ours, theirs = (
        json.loads(Path(folder, "results/json/train_config.json").read_text())
        for folder in ("ours", "dlibs")
    )
    del theirs["export_as_tf_hub.drop_collections"]
    assert ours == theirs | {"model.estimator": "False"}


OWN = """
import gin
from disentanglement_lib.methods.unsupervised import vae

@gin.configurable
class NAME_vae(vae.BetaVAE):
    def __init__(self):
        self.beta = 2
"""


@pytest.mark.parametrize(
    "binding",
    [
        "model.model = @NAME_vae()",
        "vae_optimizer.optimizer_fn = @AdagradOptimizer\nvae_optimizer.learning_rate = 0.01",
    ],
)
def test_what_we_do_not_know_stays_on_the_estimator(fit, binding):
    name = own_module(OWN)
    fit("m", f"import {name}", binding.replace("NAME", name))
    assert Path("m/tf_checkpoint").exists()


def test_a_vae_continues_to_the_weights_of_an_unbroken_run(fit):
    fit("m", "model.training_steps = 3", file="vaes/annealed_vae.gin")
    for folder in "m", "whole":
        fit(folder, "model.training_steps = 30", file="vaes/annealed_vae.gin")
    np.testing.assert_equal(*(dict(np.load(f"{f}/weights.npz")) for f in ("m", "whole")))
    assert results("m", "train")["elbo"] == results("whole", "train")["elbo"]
