"""Each method's whole step against plain TensorFlow in float64, and a run that must learn."""

import dataclasses
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import pairwise_distances

import disent_cl
from disent_cl.data.feed import Feed
from disent_cl.engine.optimization import Optimization
from disent_cl.methods.barlow_twins import BarlowTwins
from disent_cl.methods.byol import BYOL
from disent_cl.methods.moco import MoCo
from disent_cl.methods.simclr import SimCLR
from disent_cl.methods.simsiam import SimSiam
from disent_cl.methods.training import Training
from disent_cl.methods.vicreg import VICReg
from disent_cl.networks.augmentation import augment
from disent_cl.networks.settings import Augmentation, Backbone

SMALL = {"backbone": Backbone(num_latent=16)}
METHODS = {
    "byol": BYOL(projector=(32, 16), predictor_hidden=(32,), target_decay=0.75, **SMALL),
    "simsiam": SimSiam(projector=(32, 32, 16), predictor_hidden=(8,), **SMALL),
    "simclr": SimCLR(projector=(32, 16), **SMALL),
    "moco": MoCo(projector=(32, 16), target_decay=0.75, **SMALL),
    "barlow_twins": BarlowTwins(projector=(32, 32, 32), **SMALL),
    "vicreg": VICReg(projector=(32, 32, 32), **SMALL),
}
PLAIN_SGD = Optimization("sgd", 1.0, momentum=0, schedule="constant")


def training(sprites, method, steps, batch_size=8, **options):
    feed = Feed(disent_cl.load_dataset(sprites), batch_size, seed=0)
    return Training(method, feed, steps, "float32", **options)


def encode(images, weights):
    x = tf.tile(images, (1, 1, 1, 3))
    for layer in range(6):
        kernel, bias, gamma, beta = weights[4 * layer : 4 * layer + 4]
        border, stride = (1, 2) if layer < 4 else (0, 1)
        x = tf.pad(x, [[0, 0], [border] * 2, [border] * 2, [0, 0]])
        x = tf.nn.conv2d(x, kernel, stride, "VALID") + bias
        x = tf.nn.relu(x) if layer < 5 else x
        groups = tf.reshape(x, (len(x), -1, 4, x.shape[-1] // 4))
        mean, variance = tf.nn.moments(groups, [1, 3], keepdims=True)
        x = gamma * tf.reshape((groups - mean) / tf.sqrt(variance + 1e-5), x.shape) + beta
    return x[:, 0, 0]


def head(x, weights):
    """A matrix starts a linear layer, and a vector a batch norm."""
    for index, (scale, shift) in enumerate(zip(weights[::2], weights[1::2], strict=True)):
        if scale.ndim == 2:
            x = (tf.nn.relu(x) if index else x) @ scale + shift
        else:
            x = tf.nn.batch_normalization(x, *tf.nn.moments(x, [0]), shift, scale, 1e-5)
    return x


def project(images, weights):
    return head(encode(images, weights[:24]), weights[24:])


def learnt(*layers):
    kept = [v for layer in layers for v in layer.weights if v.name not in ("mean", "variance")]
    return [tf.constant(v.numpy(), tf.float64) for v in kept]


def cosine(a, b):
    return tf.reduce_mean(tf.reduce_sum(tf.nn.l2_normalize(a, 1) * tf.nn.l2_normalize(b, 1), 1))


def one_step(sprites, name):
    """A run whose step subtracts the gradient, and that step's two views."""
    run = training(sprites, dataclasses.replace(METHODS[name], optimization=PLAIN_SGD), steps=1)
    rng, batch = np.random.default_rng(0), run.batch(0)
    for variable in run.task.weights:  # So that the target differs, and no bias is zero.
        variable.assign(variable + rng.normal(0, 0.02, variable.shape))
    return run, tf.split(tf.cast(augment(batch["pixels"], batch), tf.float64), 2)


def assert_step(run, layers, before, loss, gradients):
    task = run.task
    target = learnt(task.target) if task.target else []
    ((_, found),) = run.run()
    assert found["loss"] == pytest.approx(float(loss), rel=1e-5)
    for old, new, gradient in zip(before, learnt(*layers), gradients, strict=True):
        np.testing.assert_allclose(old - new, gradient, atol=1e-5 + 1e-3 * np.abs(gradient).max())
    if task.target:
        online = learnt(task.encoder, task.projector)
        for old, new, leader in zip(target, learnt(task.target), online, strict=True):
            np.testing.assert_allclose(new, 0.75 * old + 0.25 * leader, atol=1e-6)


@pytest.mark.parametrize("name", ["byol", "simsiam"])
def test_a_step_follows_the_gradient_of_the_papers_loss(sprites, name):
    run, views = one_step(sprites, name)
    layers = run.task.encoder, run.task.projector, run.task.predictor
    online, predictor = learnt(*layers[:2]), learnt(layers[2])
    target = learnt(run.task.target) if name == "byol" else online
    targets = [project(view, target) for view in views]
    with tf.GradientTape() as tape:
        tape.watch(online + predictor)
        first, second = (head(project(view, online), predictor) for view in views)
        loss = 4 - 2 * cosine(first, targets[1]) - 2 * cosine(second, targets[0])
    assert_step(run, layers, online + predictor, loss, tape.gradient(loss, online + predictor))


def test_mocos_step_scores_against_the_queue_and_then_adds_its_keys(sprites):
    run, (first, second) = one_step(sprites, "moco")
    layers, queue = (run.task.encoder, run.task.projector), run.task.queue.numpy().astype(float)
    online, keys = learnt(*layers), project(second, learnt(run.task.target))
    with tf.GradientTape() as tape:
        tape.watch(online)
        query, own, others = (
            tf.nn.l2_normalize(x, 1) for x in (project(first, online), keys, queue)
        )
        logits = [tf.reduce_sum(query * own, 1, keepdims=True), query @ tf.transpose(others)]
        loss = -tf.reduce_mean(tf.nn.log_softmax(tf.concat(logits, 1) / 0.2)[:, 0])
    assert_step(run, layers, online, loss, tape.gradient(loss, online))
    assert len(queue) == 288 // 4
    np.testing.assert_allclose(run.task.queue, [*keys, *queue[:-8]], atol=1e-4)


def recognised(run):
    """How often a view's nearest neighbour among the other views is of the same image."""
    hits = []
    for step in range(1000, 1010):
        batch = run.batch(step)
        first, second = np.split(np.array(run.task.encoder(augment(batch["pixels"], batch))), 2)
        hits.append(pairwise_distances(first, second).argmin(axis=1) == np.arange(len(first)))
    return np.mean(hits)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n == "byol" else pytest.mark.slow) for n in METHODS]
)
def test_a_tiny_run_learns_to_recognise_an_images_other_view(sprites, name):
    changes = {
        "augmentation": Augmentation(flip_probability=0),
        "optimization": Optimization(learning_rate=1e-3),
    }
    run = training(sprites, dataclasses.replace(METHODS[name], **changes), 100, 16)
    before = recognised(run)
    list(run.run())
    assert recognised(run) > before + 0.1


@pytest.mark.parametrize(
    "name, architecture",
    [
        ("moco", "conv"),
        pytest.param("byol", "what_where", marks=pytest.mark.long),
        pytest.param("vicreg", "what_where_colour", marks=pytest.mark.slow),
    ],
)
def test_the_gpu_path_trains_like_the_cpu_path(sprites, name, architecture):
    method = dataclasses.replace(METHODS[name], backbone=Backbone(architecture, 16))
    streamed, resident = (training(sprites, method, 3, on_gpu=flag) for flag in (None, True))
    assert resident.trainer.resident and not streamed.trainer.resident
    ((_, expected),), ((_, found),) = streamed.run(), resident.run()
    assert found == pytest.approx(expected, rel=2e-3)


JAX_SCRIPT = """
import sys
sys.modules["tensorflow"] = None  # Importing it fails.
import pickle
import numpy as np
import disent_cl
from disent_cl.data.feed import Feed
from disent_cl.methods.training import Training

for method, state, on_gpu in pickle.load(sys.stdin.buffer):
    feed = Feed(disent_cl.load_dataset(sys.argv[1]), 8, 0)
    run = Training(method, feed, 3, "float32", on_gpu=on_gpu)
    run.set_state(state)
    print(list(run.run())[-1][1]["loss"])
"""


@pytest.mark.parametrize(
    "cases",
    [
        {"byol": False, "moco": True},
        pytest.param(dict.fromkeys(METHODS.keys() - {"moco"}, True), marks=pytest.mark.slow),
    ],
    ids=["two", "the others"],
)
@pytest.mark.long
def test_jax_trains_like_tensorflow_and_without_it(sprites, cases):
    runs = {name: training(sprites, METHODS[name], 3) for name in cases}
    request = [(METHODS[name], runs[name].get_state(), on_gpu) for name, on_gpu in cases.items()]
    printed = subprocess.check_output(
        [sys.executable, "-c", JAX_SCRIPT, sprites],
        input=pickle.dumps(request),
        env=os.environ | {"KERAS_BACKEND": "jax"},
    )
    expected = [list(run.run())[-1][1]["loss"] for run in runs.values()]
    np.testing.assert_allclose([*map(float, printed.split())], expected, rtol=2e-3)
