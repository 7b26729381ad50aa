"""What each plain setting of a stage may be. It imports no framework, so a refusal is instant."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from disent_cl.errors import require, require_between, require_choice, require_count, require_seed

_amount = partial(require_between, low=0, high=math.inf)
_precision = partial(require_choice, choices=("auto", "bfloat16", "float32"))


def _number(setting: str, value: object) -> None:
    require(isinstance(value, int | float), setting, value, "a number, without quotes")


RULES: dict[str, Callable[[str, Any], None]] = {
    "model.training_steps": partial(require_count, least=0),
    "model.training_epochs": _amount,
    "model.random_seed": require_seed,
    "model.batch_size": require_count,
    "model.eval_steps": require_count,
    "model.precision": _precision,
    "model.checkpoint_seconds": _amount,
    "encoder.num_latent": require_count,
    "vae.beta": _number,
    "annealed_vae.gamma": _number,
    "annealed_vae.c_max": _number,
    "annealed_vae.iteration_threshold": _amount,
    "beta_tc_vae.beta": _number,
    "dip_vae.lambda_od": _number,
    "dip_vae.lambda_d_factor": _number,
    "dip_vae.dip_type": partial(require_choice, choices=("i", "ii")),
    "factor_vae.gamma": _number,
    "abstract_reasoning.num_iterations": require_count,
    "abstract_reasoning.training_steps_per_iteration": require_count,
    "abstract_reasoning.eval_steps_per_iteration": require_count,
    "abstract_reasoning.batch_size": require_count,
    "abstract_reasoning.random_seed": require_seed,
    "abstract_reasoning.precision": _precision,
    "abstract_reasoning.checkpoint_seconds": _amount,
}


def check(configurable: str, **values: Any) -> None:
    for name, value in values.items():
        RULES[f"{configurable}.{name}"](f"{configurable}.{name}", value)
