"""Puts Keras 3 encoders into the TensorFlow 1 graphs that dlib works with."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import tensorflow as tf

from disent_cl.errors import ConfigError
from disent_cl.networks.encoders import Encoder
from disent_cl.networks.settings import Backbone

v1 = tf.compat.v1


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
