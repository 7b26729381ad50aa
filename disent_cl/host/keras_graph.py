"""Puts Keras 3 encoders into the TensorFlow 1 graphs that dlib works with."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from disent_cl.compat import hub
from disent_cl.engine import device
from disent_cl.errors import ConfigError
from disent_cl.methods.settings import Backbone
from disent_cl.networks.encoders import Encoder

v1 = tf.compat.v1
NO_NOISE = 2 * math.log(1e-20)  # A log-variance at which a sample equals the mean.


def export_encoder(encoder: Encoder, image_shape: list[int], path: Path) -> None:
    """Saves a deterministic encoder under dlib's `gaussian_encoder` signature."""
    function = encoder
    if keras.backend.backend() == "jax":
        from jax.experimental import jax2tf

        function = jax2tf.convert(
            lambda images: encoder(images),
            polymorphic_shapes=["batch, ..."],
            with_gradient=False,
            native_serialization_platforms=("cpu", "cuda"),
        )
    with device.fusing(keras.backend.backend() == "tensorflow"):
        traced = tf.function(
            lambda images: function(images), autograph=False
        ).get_concrete_function(tf.TensorSpec([None, *image_shape], tf.float32))
    frozen = convert_variables_to_constants_v2(traced)

    def module_fn() -> None:
        images = v1.placeholder(tf.float32, [None, *image_shape], "images")
        (mean,) = v1.import_graph_def(
            frozen.graph.as_graph_def(), {frozen.inputs[0].name: images}, [frozen.outputs[0].name]
        )
        mean = tf.ensure_shape(mean, traced.outputs[0].shape)
        outputs = {"mean": mean, "logvar": tf.fill(tf.shape(mean), NO_NOISE)}
        hub.add_signature("gaussian_encoder", {"images": images}, outputs)

    hub.ModuleSpec(module_fn).export(str(path))


def apply_encoder(backbone: Backbone, images: tf.Tensor, training: bool) -> tf.Tensor:
    """Calls an encoder whose weights are variables of the current graph and variable scope."""
    if keras.backend.backend() != "tensorflow":
        raise ConfigError("dlib's VAEs train on TensorFlow only. Set KERAS_BACKEND=tensorflow.")
    seed = v1.get_default_graph().seed or 0

    def build() -> tuple[Encoder, list[Any]]:
        keras.utils.set_random_seed(seed)
        encoder = Encoder(backbone)
        return encoder, [variable.numpy() for variable in encoder.variables]

    # The default graph belongs to this thread. In another one, Keras builds eagerly.
    with ThreadPoolExecutor(1) as thread:
        encoder, values = thread.submit(build).result()
    weights = [
        (
            old,
            v1.get_variable(f"backbone/{i}_{old.name}", initializer=value, trainable=old.trainable),
        )
        for i, (old, value) in enumerate(zip(encoder.variables, values, strict=True))
    ]
    with keras.StatelessScope([(old, tf.identity(new)) for old, new in weights]) as scope:
        codes = encoder(images, training=training)
    for old, new in weights:
        if training and not old.trainable:
            v1.add_to_collection(v1.GraphKeys.UPDATE_OPS, new.assign(scope.get_current_value(old)))
    return codes


def gaussian_heads(features: tf.Tensor, num_latent: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Mean and log-variance, which start near the prior."""
    start = v1.random_normal_initializer(stddev=0.1 * int(features.shape[1]) ** -0.5)
    mean, logvar = (
        v1.layers.dense(features, num_latent, kernel_initializer=start, name=name)
        for name in ("means", "log_var")
    )
    return mean, logvar
