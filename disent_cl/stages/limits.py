"""What each plain setting of a stage may be. It imports no framework, so a refusal is instant."""

from collections.abc import Callable
from functools import partial
from typing import Any

from disent_cl.errors import (
    require_between,
    require_choice,
    require_count,
    require_flag,
    require_seed,
)
from disent_cl.networks.settings import MOST_CODES

LARGEST_BATCH = 16_384
MOST_STEPS = 10**9

_amount = partial(require_between, low=0)
_batch = partial(require_count, most=LARGEST_BATCH)
_steps = partial(require_count, most=MOST_STEPS)
_precision = partial(require_choice, choices=("auto", "bfloat16", "float32"))

RULES: dict[str, Callable[[str, Any], None]] = {
    "model.training_steps": partial(_steps, least=0),
    "model.training_epochs": partial(_amount, high=MOST_STEPS),
    "model.random_seed": require_seed,
    "model.batch_size": _batch,
    "model.eval_steps": _steps,
    "model.precision": _precision,
    "model.estimator": require_flag,
    "model.checkpoint_seconds": _amount,
    "encoder.num_latent": partial(require_count, most=MOST_CODES),
    "vae.beta": _amount,
    "annealed_vae.gamma": _amount,
    "annealed_vae.c_max": _amount,
    "annealed_vae.iteration_threshold": _amount,
    "beta_tc_vae.beta": _amount,
    "dip_vae.lambda_od": _amount,
    "dip_vae.lambda_d_factor": _amount,
    "dip_vae.dip_type": partial(require_choice, choices=("i", "ii")),
    "factor_vae.gamma": _amount,
    "vae/AdamOptimizer.learning_rate": _amount,
    "discriminator/AdamOptimizer.learning_rate": _amount,
    "reasoner/AdamOptimizer.learning_rate": _amount,
    "AdamOptimizer.learning_rate": _amount,
    "vae_optimizer.learning_rate": _amount,
    "discriminator_optimizer.learning_rate": _amount,
    "abstract_reasoning.num_iterations": _steps,
    "abstract_reasoning.training_steps_per_iteration": _steps,
    "abstract_reasoning.eval_steps_per_iteration": _steps,
    "abstract_reasoning.batch_size": _batch,
    "abstract_reasoning.random_seed": require_seed,
    "abstract_reasoning.precision": _precision,
    "abstract_reasoning.checkpoint_seconds": _amount,
}


def check(configurable: str, **values: Any) -> None:
    for name, value in values.items():
        RULES[f"{configurable}.{name}"](f"{configurable}.{name}", value)
