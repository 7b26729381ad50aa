"""The gin names of the models and of the postprocessing steps."""

from collections.abc import Callable, Sequence
from typing import Any

import gin
import numpy as np

from disent_cl.errors import require, require_count
from disent_cl.methods import settings
from disent_cl.represent import steps as transforms

backbone = gin.external_configurable(settings.Backbone, "backbone")
augmentation = gin.external_configurable(settings.Augmentation, "augmentation")
optimization = gin.external_configurable(settings.Optimization, "optimization")


def _siamese(**heads: Any) -> settings.Siamese:
    return settings.Siamese(
        **heads, backbone=backbone(), augmentation=augmentation(), optimization=optimization()
    )


@gin.configurable
def byol(
    projector: Sequence[int] = (4096, 256),
    predictor_hidden: Sequence[int] = (4096,),
    target_decay: float = 0.99,
) -> settings.Siamese:
    """Grill et al. 2020: the target is a moving average of the encoder and the projector."""
    return _siamese(
        projector=projector, predictor_hidden=predictor_hidden, target_decay=target_decay
    )


@gin.configurable
def simsiam(
    projector: Sequence[int] = (2048, 2048, 2048), predictor_hidden: Sequence[int] = (512,)
) -> settings.Siamese:
    """Chen and He 2021: the target is the online branch with its gradient stopped."""
    heads = {"projector": projector, "predictor_hidden": predictor_hidden}
    return _siamese(**heads, projector_output_norm=True, target_decay=None)


@gin.configurable(denylist=["input_tensor", "num_latent", "is_training"])
def backbone_encoder(
    input_tensor: Any, num_latent: int, is_training: bool = True
) -> tuple[Any, Any]:
    """For `encoder.encoder_fn`: the `backbone`, then linear layers for mean and log-variance."""
    from disent_cl.host import keras_graph

    features = keras_graph.apply_encoder(backbone(), input_tensor, is_training)
    return keras_graph.gaussian_heads(features, num_latent)


standardize = gin.external_configurable(transforms.Standardize, "standardize")
unit_length = gin.external_configurable(transforms.UnitLength, "unit_length")
pca = gin.external_configurable(transforms.PCA, "pca")
unrepeated = gin.external_configurable(transforms.Unrepeated, "unrepeated")
ica = gin.external_configurable(transforms.ICA, "ica")
rotation = gin.external_configurable(transforms.Rotation, "rotation")


@gin.configurable(allowlist=["steps", "num_samples"])
def transformed_representation(
    ground_truth_data: Any,
    gaussian_encoder: Callable[[np.ndarray], dict[str, np.ndarray]],
    random_state: np.random.RandomState,
    save_path: str,
    steps: Sequence[transforms.Step] = gin.REQUIRED,
    num_samples: int = 10_000,
) -> tuple[Callable[..., Any], None]:
    """The mean, passed through `steps`. Each is fitted to the output of the one before."""
    import tensorflow as tf

    valid = isinstance(steps, list | tuple) and all(isinstance(s, transforms.Step) for s in steps)
    require(valid, "transformed_representation.steps", steps, "a list such as [@pca(), @ica()]")
    require_count("transformed_representation.num_samples", num_samples, 2)
    sizes = [min(256, num_samples - start) for start in range(0, num_samples, 256)]
    batches = (ground_truth_data.sample_observations(size, random_state) for size in sizes)
    codes = np.concatenate([gaussian_encoder(batch)["mean"] for batch in batches])
    fitted = transforms.fit_chain(steps, codes, ground_truth_data.num_factors, random_state)

    def transform(mean: Any, logvar: Any) -> Any:
        for step in fitted:
            mean = step(mean, tf.norm)
        return mean

    return transform, None
