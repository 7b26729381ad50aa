"""The gin names of the models."""

from typing import Any

import gin

# The index of our methods. Importing one gives it its gin name.
from disent_cl.methods import barlow_twins, base, byol, moco, simclr, simsiam, vicreg  # noqa: F401


@gin.configurable(denylist=["input_tensor", "num_latent", "is_training"])
def backbone_encoder(
    input_tensor: Any, num_latent: int, is_training: bool = True
) -> tuple[Any, Any]:
    """For `encoder.encoder_fn`: the `backbone`, then linear layers for mean and log-variance."""
    from disent_cl.networks import dlib_graph

    features = dlib_graph.apply_encoder(base.backbone(), input_tensor, is_training)
    return dlib_graph.gaussian_heads(features, num_latent)
