"""A VAE's networks, likelihood and optimiser, as dlib's gin names choose them."""

import copy
import inspect
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any

import gin

from disent_cl.engine.optimization import Adam
from disent_cl.errors import ConfigError, require_between, require_choice, require_count
from disent_cl.methods import base
from disent_cl.networks.settings import MOST_CODES, Backbone

ENCODERS = ("conv_encoder", "fc_encoder", "test_encoder", "slow_vae_encoder", "backbone_encoder")
DECODERS = ("deconv_decoder", "fc_decoder", "test_decoder", "slow_vae_decoder")
KNOWN_PACKAGES = ("disentanglement_lib.", "disent_cl.", "tensorflow.")


class NotOurs(ConfigError):
    """The config names a part that only dlib's Estimator can run."""


@dataclass(frozen=True)
class Parts:
    encoder: str = "conv_encoder"
    decoder: str = "deconv_decoder"
    num_latent: int = 10
    backbone: Backbone | None = None  # For 'backbone_encoder'.
    likelihood: str = "bernoulli_loss"  # Or 'l2_loss'.
    activation: str = "logits"  # Or 'tanh'.
    subtract_entropy: bool = False
    adam: Adam = Adam(1e-4)  # noqa: RUF009

    def __post_init__(self) -> None:
        require_count("encoder.num_latent", self.num_latent, most=MOST_CODES)
        require_choice("reconstruction_loss.activation", self.activation, ("logits", "tanh"))


def parts() -> Parts:
    encoder, _ = chosen("encoder.encoder_fn", ENCODERS)
    likelihood, options = chosen("reconstruction_loss.loss_fn", ("bernoulli_loss", "l2_loss"))
    return Parts(
        encoder,
        chosen("decoder.decoder_fn", DECODERS)[0],
        _setting("encoder.num_latent"),
        base.backbone() if encoder == "backbone_encoder" else None,
        likelihood,
        _setting("reconstruction_loss.activation"),
        bool(options.get("subtract_true_image_entropy")),
        adam("vae_optimizer"),
    )


def adam(name: str) -> Adam:
    _, settings = chosen(f"{name}.optimizer_fn", ["AdamOptimizer"])
    rate = _setting(f"{name}.learning_rate")
    settings["learning_rate"] = settings["learning_rate"] if rate is None else rate
    numbers = {key: settings[key] for key in ("learning_rate", "beta1", "beta2", "epsilon")}
    if not isinstance(numbers["learning_rate"], Real):
        raise NotOurs(f"This model takes no schedule. Bind a number to {name}.learning_rate.")
    for key, value in numbers.items():
        require_between(f"AdamOptimizer.{key}", value, 0, *[1] * key.startswith("beta"))
    return Adam(**numbers)


def chosen(key: str, choices: Collection[str]) -> tuple[str, dict[str, Any]]:
    """The name of the function that a setting refers to, and that function's own settings."""
    reference = _setting(key)
    if isinstance(reference, gin.config.ConfigurableReference):
        entry = reference.configurable
        if entry.name in choices and entry.wrapped.__module__.startswith(KNOWN_PACKAGES):
            return entry.name, _read(entry, reference.scopes)
    listed = ", ".join(f"@{name}" for name in choices)
    raise NotOurs(f"This model cannot use {key} = {reference!r}. Bind one of {listed}.")


def _setting(key: str) -> Any:
    name, _, setting = key.partition(".")
    settings = _read(gin.config._REGISTRY.get_match(name), [])
    if setting not in settings:
        raise NotOurs(f"No value for {key}. Bind it, or include 'beta_vae.gin'.")
    return settings[setting]


def _read(entry: gin.config.Configurable, scopes: list[str]) -> dict[str, Any]:
    """Its settings, which gin then records as used. Calling it would build TensorFlow 1 ops."""
    function = entry.wrapped.__init__ if inspect.isclass(entry.wrapped) else entry.wrapped
    limits = entry.allowlist, entry.denylist
    settings = dict(gin.config._get_default_configurable_parameter_values(function, *limits))
    settings.pop("is_training", None)  # dlib passes it.
    settings |= gin.config._get_bindings(entry.selector, scopes)
    gin.config._OPERATIVE_CONFIG.setdefault(("/".join(scopes), entry.selector), {}).update(settings)
    return {key: _resolved(value) for key, value in settings.items()}


def _resolved(value: Any) -> Any:
    """A macro gives its value, and a reference to a function stays."""
    is_function = isinstance(value, gin.config.ConfigurableReference) and not value.evaluate
    return value if is_function else copy.deepcopy(value)
