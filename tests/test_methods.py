"""Each method's whole step against plain TensorFlow in float64, and a run that must learn."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import pairwise_distances

import disent_cl
from disent_cl.data.feed import Feed
from disent_cl.methods.settings import Augmentation, Backbone, Optimization, Siamese
from disent_cl.methods.training import SiameseTraining
from disent_cl.networks.augmentation import augment

SMALL = {"backbone": Backbone(num_latent=16)}
METHODS = {
    "byol": Siamese((32, 16), (32,), target_decay=0.75, **SMALL),
    "simsiam": Siamese((32, 32, 16), (8,), True, None, **SMALL),
}


def training(sprites, method, steps, batch_size=8):
    feed = Feed(disent_cl.load_dataset(sprites), batch_size, seed=0)
    return SiameseTraining(method, feed, steps, "float32")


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


def learnt(layer):
    kept = [v for v in layer.weights if v.name not in ("mean", "variance")]
    return [tf.constant(v.numpy(), tf.float64) for v in kept]


def cosine(a, b):
    return tf.reduce_mean(tf.reduce_sum(tf.nn.l2_normalize(a, 1) * tf.nn.l2_normalize(b, 1), 1))


@pytest.mark.parametrize("name", METHODS)
def test_a_step_follows_the_gradient_of_the_papers_loss(sprites, name):
    plain = Optimization("sgd", 1.0, momentum=0, schedule="constant")
    run = training(sprites, dataclasses.replace(METHODS[name], optimization=plain), steps=1)
    task, rng = run.task, np.random.default_rng(0)
    for variable in task.weights:  # So that the target differs, and no bias is zero.
        variable.assign(variable + rng.normal(0, 0.02, variable.shape))
    online, predictor = learnt(task.online), learnt(task.predictor)
    target = learnt(task.target or task.online)
    batch = run._batch(0)
    views = tf.split(tf.cast(augment(batch["pixels"], batch), tf.float64), 2)
    targets = [project(view, target) for view in views]
    with tf.GradientTape() as tape:
        tape.watch(online + predictor)
        first, second = (head(project(view, online), predictor) for view in views)
        expected = 4 - 2 * cosine(first, targets[1]) - 2 * cosine(second, targets[0])
    gradients = tape.gradient(expected, online + predictor)

    ((_, loss),) = run.run()
    assert loss == pytest.approx(float(expected), rel=1e-5)
    after = learnt(task.online) + learnt(task.predictor)
    for old, new, gradient in zip(online + predictor, after, gradients, strict=True):
        np.testing.assert_allclose(old - new, gradient, atol=1e-5 + 1e-3 * np.abs(gradient).max())
    if task.target:
        for old, new, leader in zip(target, learnt(task.target), after, strict=False):
            np.testing.assert_allclose(new, 0.75 * old + 0.25 * leader, atol=1e-6)


def recognised(run):
    """How often a view's nearest neighbour among the other views is of the same image."""
    hits = []
    for step in range(1000, 1010):
        batch = run._batch(step)
        first, second = np.split(np.array(run.task.encoder(augment(batch["pixels"], batch))), 2)
        hits.append(pairwise_distances(first, second).argmin(axis=1) == np.arange(len(first)))
    return np.mean(hits)


@pytest.mark.parametrize("name", METHODS)
def test_a_tiny_run_learns_to_recognise_an_images_other_view(sprites, name):
    changes = {
        "augmentation": Augmentation(flip_probability=0),
        "optimization": Optimization(learning_rate=1e-3),
    }
    run = training(sprites, dataclasses.replace(METHODS[name], **changes), 100, 16)
    before = recognised(run)
    list(run.run())
    assert recognised(run) > before + 0.1
