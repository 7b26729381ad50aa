"""The gin names of the models."""

from typing import Any

import gin

from disent_cl.errors import ConfigError

# The index of our methods. Importing one gives it its gin name.
from disent_cl.methods import (  # noqa: F401
    ada_vae,
    barlow_twins,
    base,
    byol,
    ebm,
    ib_gan,
    info_gan,
    moco,
    simclr,
    simsiam,
    slow_vae,
    vicreg,
)


@gin.configurable(denylist=["input_tensor", "num_latent", "is_training"])
def backbone_encoder(
    input_tensor: Any, num_latent: int, is_training: bool = True
) -> tuple[Any, Any]:
    """For `encoder.encoder_fn`: the `backbone`, then linear layers for mean and log-variance."""
    from disent_cl.networks import dlib_graph

    features = dlib_graph.apply_encoder(base.backbone(), input_tensor, is_training)
    return dlib_graph.gaussian_heads(features, num_latent)


@gin.configurable(allowlist=[])
def slow_vae_encoder(**_: Any) -> None:
    """For `encoder.encoder_fn`. Our trainer knows it by this name."""
    raise _not_on_the_estimator("encoder.encoder_fn = @conv_encoder")


@gin.configurable(allowlist=[])
def slow_vae_decoder(**_: Any) -> None:
    raise _not_on_the_estimator("decoder.decoder_fn = @deconv_decoder")


def _not_on_the_estimator(remedy: str) -> ConfigError:
    return ConfigError(f"SlowVAE's networks do not run on dlib's Estimator. Bind {remedy}.")
