"""The gin names of the models and of the postprocessing steps."""

from collections.abc import Sequence
from typing import Any

import gin

from disent_cl.methods import settings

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
