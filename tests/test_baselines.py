"""The other models of the paper's table: each loss against a statement of it in NumPy."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from conftest import assert_one_line_error, command, results
from disentanglement_lib.methods.unsupervised import train
from disentanglement_lib.visualize import visualize_model
from scipy import special, stats
from test_methods import JAX_SCRIPT, training

import disent_cl
from disent_cl.engine.optimization import Adam
from disent_cl.errors import UserError
from disent_cl.methods import ada_vae
from disent_cl.methods.ebm import EBM
from disent_cl.methods.ib_gan import IBGAN
from disent_cl.methods.info_gan import InfoGANCR
from disent_cl.methods.slow_vae import SlowVAE
from disent_cl.methods.vae_parts import Parts
from disent_cl.methods.vaes import FactorVAE
from disent_cl.networks.spectral import SpectralLinear

PARTS = Parts("test_encoder", "test_decoder", num_latent=5)
NAMES = ("slow_vae", "ada_gvae", "ada_ml_vae", "infogan", "infogan_cr", "ib_gan", "ebm")


def started(sprites, method, step=0):
    """A task whose weights have some size, a batch, and each update's loss on it."""
    run, rng = training(sprites, method, steps=10), np.random.default_rng(0)
    for variable in run.task.trainable_variables:
        variable.assign(variable + rng.normal(0, 0.03, variable.shape))
    batch = run.batch(step)
    taken = (run.trainer.updates[index] for index in run.trainer.taken_at(step))
    losses = {u.name: float(u.loss(tf.nest.map_structure(tf.constant, batch))) for u in taken}
    return run.task, batch, losses


def out(network, x, **options):
    return np.array(network(np.float32(x), **options), np.float64)


def reconstruction(task, batch, mean, variance):
    shades = special.expit(out(task.decoder, mean + np.sqrt(variance) * batch["noise"]))
    return -stats.bernoulli.logpmf(batch["pixels"] // 255, shades).sum(axis=(1, 2, 3)).mean()


def kl(mean, variance):
    cross_entropy = (np.log(2 * np.pi) + mean**2 + variance) / 2
    return (cross_entropy - stats.norm(mean, np.sqrt(variance)).entropy()).sum(axis=1).mean()


def test_slow_vae(sprites):
    task, batch, losses = started(sprites, SlowVAE(parts=PARTS, beta=2, gamma=7, prior_rate=3))
    mean, logvar = out(task.encoder, batch["pixels"] / 255)
    deviation = np.exp(logvar / 2)

    def to_laplace(own, other):
        spread = deviation[own]
        distance = stats.foldnorm(np.abs(mean[own] - mean[other]) / spread, scale=spread).mean()
        return (3 * distance - np.log(3 / 2)).sum(axis=1).mean()

    first, second = slice(4), slice(4, 8)
    entropy = stats.norm(mean, deviation).entropy().sum(axis=1).mean()
    expected = 2 * reconstruction(task, batch, mean, deviation**2) + 2 * kl(mean, deviation**2)
    expected += 7 * (to_laplace(first, second) + to_laplace(second, first) - entropy)
    assert losses["loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["AdaGVAE", "AdaMLVAE", "GVAE", "MLVAE"])
def test_paired_vaes(sprites, name):
    task, batch, losses = started(sprites, getattr(ada_vae, name)(parts=PARTS, beta=30, k=2))
    mean, logvar = out(task.encoder, batch["pixels"] / 255)
    variance = np.exp(logvar)
    for pair in range(8):
        rows = [pair, pair + 8]
        (m1, m2), (v1, v2) = mean[rows], variance[rows]
        delta = v1 / v2 + (m1 - m2) ** 2 / v2 - 1 + np.log(v2) - np.log(v1)
        shared = delta < (delta.min() + delta.max()) / 2
        if "Ada" not in name:
            shared = np.arange(5) != batch["factor"][pair]
        common = (m1 + m2) / 2, (v1 + v2) / 2
        if "ML" in name:
            common = (m1 * v2 + m2 * v1) / (v1 + v2), 2 * v1 * v2 / (v1 + v2)
        for row in rows:
            mean[row, shared], variance[row, shared] = common[0][shared], common[1][shared]
    expected = reconstruction(task, batch, mean, variance) + 30 * kl(mean, variance)
    assert losses["loss"] == pytest.approx(expected, rel=1e-5)


def surprise(logits):
    return -np.log(special.expit(logits)).mean()


@pytest.mark.parametrize("step", [0, 9])
def test_infogan_before_and_with_the_contrast(sprites, step):
    task, batch, losses = started(sprites, InfoGANCR(information=0.3), step)
    trunk, head = task.encoder.stack

    def generated(latents):
        return special.expit(out(task.generator, latents, training=True))

    real, fake = out(trunk, batch["pixels"] / 255), out(trunk, generated(batch["latents"]))
    information = 0.3 * np.square(out(head, fake) - batch["latents"][:, :5]).sum(axis=1).mean() / 2
    of_real, of_fake = out(task.critic, real), out(task.critic, fake)
    expected = {
        "discriminator_loss": surprise(of_real) + surprise(-of_fake) + information,
        "loss": surprise(of_fake) + information,
    }
    if step:
        logits = out(task.matcher, np.concatenate([*map(generated, batch["pair"])], axis=3))
        chances = special.log_softmax(logits, axis=1)[np.arange(8), batch["shared"]]
        expected["matching_loss"] = -chances.mean()
        expected["loss"] += 2 * expected["matching_loss"]
    assert losses == pytest.approx(expected, rel=1e-4)
    same = np.equal(*batch["pair"])
    assert same[:, 5:].all() and (same[:, :5] == np.eye(5)[batch["shared"]]).all()


def test_spectral_norm_reaches_the_largest_singular_value():
    layer = SpectralLinear(12, 7)
    for _ in range(200):
        layer.iterate()
    expected = layer.kernel.numpy() / np.linalg.norm(layer.kernel.numpy(), 2)
    np.testing.assert_allclose(layer.effective_kernel(), expected, rtol=1e-3)


def test_ib_gan(sprites):
    task, batch, losses = started(sprites, IBGAN(beta=5, noisy_steps=4), step=3)
    assert batch["on_real"].std() == pytest.approx(0.25, rel=0.05)
    reader, bottleneck = task.encoder.stack
    mean, logvar = out(bottleneck, batch["input"])
    fake = np.tanh(out(task.generator, mean + np.exp(logvar / 2) * batch["noise"], training=True))
    fake = np.clip(fake + batch["on_fake"], -1, 1)
    real = np.clip(batch["pixels"] / 127.5 - 1 + batch["on_real"], -1, 1)
    of_real, of_fake = (out(task.discriminator, x, training=True) for x in (real, fake))
    error = np.square(out(reader, fake, training=True) - batch["input"]).sum(axis=1).mean() / 2
    expected = {
        "loss": surprise(of_fake) + error + 5 * kl(mean, np.exp(logvar)),
        "discriminator_loss": surprise(of_real) + surprise(-of_fake),
    }
    assert losses == pytest.approx(expected, rel=1e-4)


def test_ebm(sprites):
    """The slope is carried back by hand to the codes, and from there by TensorFlow."""
    task, batch, losses = started(sprites, EBM(num_latent=4, noise=5))
    noisy = batch["pixels"] / 255 * 255 / 256 + batch["within_level"] / 256 + batch["noise"]
    noisy = tf.constant(noisy, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(noisy)
        codes = task.encoder(noisy)
    kernel, bias = task.hidden.get_weights()
    slopes = np.where(codes.numpy() * batch["dropout"] @ kernel + bias > 0, 1, 0.1)
    by_code = slopes * task.last.kernel.numpy().sum(axis=1) @ kernel.T * batch["dropout"]
    slope = tape.gradient(codes, noisy, tf.constant(by_code, tf.float32)).numpy()
    expected, untrained = (
        np.square(batch["noise"] - share * 25 * slope).sum(axis=2).mean() / 2 for share in (1, 0)
    )
    assert losses["loss"] == pytest.approx(expected, rel=1e-5)
    assert expected != pytest.approx(untrained, rel=1e-4)


def fit(folder, name, data, *bindings):
    lines = [f"dataset.name = {data!r}", "model.batch_size = 8", "model.eval_steps = 1"]
    lines += ["model.training_steps = 10", *bindings]
    train.train_with_gin(folder, False, [f"baselines/{name}.gin"], lines)


@pytest.mark.parametrize(
    "name, binding, words",
    [
        ("slow_vae", "model.batch_size = 7", "even"),
        ("slow_vae", "slow_vae.categorical = ['colour']", "'shape', 'scale'"),
        ("slow_vae", "dataset.name = 'path:bare.npz'", "weakly supervised, needs factors"),
        ("ada_gvae", "dataset.name = 'path:gaps.npz'", "no full grid"),
        ("ada_gvae", "dynamics.k = 5", "at most the 4 factors"),
        ("ada_ml_vae", "vae_optimizer.optimizer_fn = @AdagradOptimizer", "@AdamOptimizer"),
        ("ebm", "model.precision = 'bfloat16'", "finer than bfloat16"),
        ("ib_gan", "ib_gan.num_latent = 0", "whole number"),
    ],
)
def test_what_cannot_serve_is_refused(sprites, name, binding, words):
    saved = np.load(sprites[5:])
    np.savez("bare.npz", images=saved["images"][:9])
    np.savez("gaps.npz", images=saved["images"][::7], factors=saved["factors"][::7])
    with pytest.raises(UserError, match=words):
        fit("m", name, sprites, binding)
    assert not Path("m").exists()


def test_a_weakly_supervised_model_depends_on_the_factors(sprites):
    saved, small = dict(np.load(sprites[5:])), "encoder.encoder_fn = @test_encoder"
    np.savez("own.npz", **saved)
    fit("m", "ada_gvae", "path:own.npz", small, "decoder.decoder_fn = @test_decoder")
    np.savez("own.npz", **saved | {"factors": saved["factors"][::-1]})
    with pytest.raises(UserError, match="the table of factors changed"):
        fit("m", "ada_gvae", "path:own.npz", small, "decoder.decoder_fn = @test_decoder")


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=pytest.mark.long if n == "ebm" else pytest.mark.slow) for n in NAMES],
)
def test_a_model_on_colour_images_resumes_exactly_and_is_drawn(sprites, name, interrupt_once):
    saved = dict(np.load(sprites[5:]))
    np.savez("colour.npz", **saved | {"images": saved["images"] * np.uint8([1, 0, 1])})
    with interrupt_once():
        fit("m", name, "path:colour.npz", "model.snapshot_steps = [2]")
    fit("m", name, "path:colour.npz", "model.snapshot_steps = [2]")
    fit("whole", name, "path:colour.npz")
    np.testing.assert_equal(*(dict(np.load(f"{f}/weights.npz")) for f in ("m", "whole")))
    assert results("m/snapshots/step2", "train")["global_step"] == 2
    assert disent_cl.load("m").unit_prior == ("vae" in name or name == "ib_gan")
    visualize_model.visualize("m", "pictures", False, 1, 2)
    assert bool([*Path("pictures").rglob("reconstructions.jpg")]) == (name != "ebm")


@pytest.mark.parametrize(
    "method",
    [
        pytest.param(method, marks=mark, id=type(method).__name__)
        for method, mark in [
            (EBM(), pytest.mark.long),
            (FactorVAE(parts=Parts(), gamma=5, discriminator_adam=Adam(1e-4)), pytest.mark.long),
            (SlowVAE(parts=Parts("slow_vae_encoder", "slow_vae_decoder")), pytest.mark.slow),
            (ada_vae.AdaMLVAE(parts=PARTS, beta=1, k=-1), pytest.mark.slow),
            (InfoGANCR(contrast_share=0.5), pytest.mark.slow),
            (IBGAN(), pytest.mark.slow),
        ]
    ],
)
def test_jax_trains_like_tensorflow_on_the_gpus_path(sprites, method):
    run = training(sprites, method, 3)
    printed = subprocess.check_output(
        [sys.executable, "-c", JAX_SCRIPT, sprites],
        input=pickle.dumps([(method, run.get_state(), True)]),
        env=os.environ | {"KERAS_BACKEND": "jax"},
    )
    # InfoGAN's nine updates at a high rate magnify the back ends' rounding.
    tolerance = 2e-2 if isinstance(method, InfoGANCR) else 5e-3
    assert float(printed) == pytest.approx(list(run.run())[-1][1]["loss"], rel=tolerance)


@pytest.mark.long
def test_dlibs_weakly_supervised_commands(sprites):
    example = "tests/methods/weakly_supervised/train_test.gin"
    run = command("dlib_train_weakly_supervised", "--model_dir=m", "--gin_config", example)
    assert run.returncode == 0, run.stderr
    assert Path("m/visualizations/weak/animation.gif").exists()
    line = ["dlib_reproduce_weakly_supervised", "--output_directory=out", "--pipeline_seed=0"]
    line += ["--gin_postprocess_config_glob=postprocess/mean.gin"]
    line += ["--gin_evaluation_config_glob=metrics/mig.gin"]
    assert_one_line_error(command(*line), "--gin_model_config_dir")
    line += ["--gin_model_config_dir=tests/methods/weakly_supervised"]
    line += ["--gin_model_config_name=train_test.gin"]
    run = command(*line, bindings=[f"dataset.name = {sprites!r}", "encoder.num_latent = 2"])
    assert run.returncode == 0, run.stderr
    found = json.loads(Path("out/metrics/mean/mig_0/results/aggregate/evaluation.json").read_text())
    assert found["train_provenance.weakly_supervised"]
    assert found["train_provenance.seed"] == np.random.RandomState(0).randint(2**32)
    assert Path("out/visualizations/traversals").is_dir()
