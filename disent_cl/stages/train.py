"""The training stage, for BYOL, SimSiam and any dlib model."""

import math
import os
import re
from typing import Any

import gin

from disent_cl import console
from disent_cl.errors import ConfigError, UserError, require, require_count
from disent_cl.methods.settings import Siamese
from disent_cl.stages import common, config, limits
from disent_cl.stages.output import Output

HEALTH_SAMPLES = 1024
EXTENDABLE: tuple[str, ...] = ()


def train(
    model_dir: Any,
    overwrite: bool = False,
    model: Any = gin.REQUIRED,
    training_steps: int | None = None,
    random_seed: int = gin.REQUIRED,
    batch_size: int = gin.REQUIRED,
    eval_steps: int = 1000,
    name: str = "",
    model_num: int | None = None,
    training_epochs: float | None = None,
    precision: str = "auto",
    checkpoint_seconds: float = 30,
) -> None:
    """Trains for `training_steps` or, where that is None, for `training_epochs`."""
    check(model, training_steps, random_seed, batch_size, eval_steps, training_epochs, precision)
    limits.check("model", checkpoint_seconds=checkpoint_seconds)
    if model_dir is None:
        data_name = os.path.basename(str(config.bound("dataset.name", "")).rstrip("/"))
        label = f"{name or type(model).__name__}_{data_name}_seed{random_seed}"
        model_dir = os.path.join("output", re.sub(r"[^\w.-]+", "_", label), "model")
        console.say(f"No --model_dir was given; using {model_dir}")
    output = Output(model_dir, overwrite, "train")

    from disent_cl.data.feed import Feed
    from disent_cl.stages import learners
    from disent_cl.stages.journal import Journal

    data = common.open_data(output)
    feed = Feed(data, batch_size, random_seed)
    if training_steps is None:
        training_steps = math.ceil((training_epochs or 0) * feed.steps_per_epoch)
    with output:
        provenance = common.announce(data)
        with Journal(output, checkpoint_seconds) as journal:
            run = learners.Run(output, journal, feed, training_steps)
            if isinstance(model, Siamese):
                results, setup = learners.train_siamese(run, model, precision)
            else:
                results, setup = learners.train_estimator(run, model, eval_steps)
        results |= _health(output, feed, unit_prior=not isinstance(model, Siamese))
        results |= {"global_step": training_steps, "elapsed_time": journal.elapsed}
        output.write_results(results, **provenance, **setup, seed=random_seed)
    if results["collapsed"] and training_steps:
        console.say(
            f"warning: the encoder collapsed. Its codes hardly differ between images (spread "
            f"{results['code_spread']:.2g}), so their scores mean little. Try another norm, a "
            "lower learning rate or a weaker regulariser."
        )
    console.say(f"Saved the model in {model_dir}")


def revision(**settings: Any) -> int:
    """Raised when the same settings would give another result."""
    return 1


def start_digest(**settings: Any) -> str:
    return ""


def check_data(data: Any, **settings: Any) -> None:
    """Refuses data that the model cannot train on."""


def check(
    model: Any = None,
    training_steps: Any = None,
    random_seed: Any = None,
    batch_size: Any = None,
    eval_steps: Any = 1,
    training_epochs: Any = None,
    precision: Any = "auto",
    **_: Any,
) -> None:
    """Refuses bad `model.*` settings."""
    is_model = isinstance(model, Siamese) or (hasattr(model, "model_fn") and not callable(model))
    require(is_model, "model.model", model, "a model with brackets, such as @byol() or @vae()")
    if training_steps is None and training_epochs is None:
        raise ConfigError(
            "The length is not set. Bind model.training_steps or model.training_epochs."
        )
    if training_steps is None:
        limits.check("model", training_epochs=training_epochs)
    else:
        limits.check("model", training_steps=training_steps)
    require_count("model.batch_size", batch_size, 2 if isinstance(model, Siamese) else 1)
    limits.check("model", random_seed=random_seed, eval_steps=eval_steps, precision=precision)


def _health(output: Output, feed: Any, unit_prior: bool) -> dict[str, Any]:
    import numpy as np

    from disent_cl.methods import collapse
    from disent_cl.represent.representation import Representation

    images = feed.data.sample_observations(HEALTH_SAMPLES, np.random.RandomState(0))
    try:
        codes = Representation(output.work)(images)
    except UserError as error:
        raise ConfigError(
            "Training diverged: the codes are not finite. Bind a lower learning rate."
        ) from error
    return collapse.health(codes, unit_prior=unit_prior)
