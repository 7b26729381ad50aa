"""The training stage, for our methods and for any dlib model."""

import hashlib
import math
import os
import re
from collections.abc import Sequence
from typing import Any

import gin

from disent_cl import console
from disent_cl.data.feed import Feed
from disent_cl.errors import ConfigError, is_count, require, require_count
from disent_cl.methods.base import Method
from disent_cl.stages import common, config, limits, starting
from disent_cl.stages.journal import Journal
from disent_cl.stages.output import Output
from disent_cl.stages.training_run import Run

# A finished run that differs only in these may be continued.
EXTENDABLE = ("model.training_steps", "model.training_epochs", "model.snapshot_steps")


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
    init_from: str | None = None,
    snapshot_steps: Sequence[int] = (),
) -> None:
    """Trains for `training_steps` or, where that is None, for `training_epochs`."""
    settings: dict[str, Any] = {
        "model": model,
        "training_steps": training_steps,
        "training_epochs": training_epochs,
        "random_seed": random_seed,
        "batch_size": batch_size,
        "snapshot_steps": snapshot_steps,
    }
    check(**settings, eval_steps=eval_steps, precision=precision, init_from=init_from)
    limits.check("model", checkpoint_seconds=checkpoint_seconds)
    if model_dir is None:
        data_name = os.path.basename(str(config.bound("dataset.name", "")).rstrip("/"))
        label = f"{name or type(model).__name__}_{data_name}_seed{random_seed}"
        model_dir = os.path.join("output", re.sub(r"[^\w.-]+", "_", label), "model")
        console.say(f"No --model_dir was given; using {model_dir}")
    output = Output(model_dir, overwrite, "train")
    source = None if init_from is None else starting.source(model, init_from)
    if source and source.resolve().is_relative_to(output.path):
        raise ConfigError(
            f"Writing to {model_dir} would replace model.init_from. Choose another folder."
        )
    data = common.open_data(output)
    feed, steps = check_data(data, **settings)
    is_ours = isinstance(model, Method)
    family, unit_prior = (model.family, model.unit_prior) if is_ours else ("VAE", True)
    with output:
        provenance = common.announce(data) | {"family": family, "seed": random_seed}
        with Journal(output, checkpoint_seconds) as journal:
            run = Run(output, journal, feed, steps, snapshot_steps, source, unit_prior, provenance)
            starting.continue_finished(run, model)
            if is_ours:
                from disent_cl.stages import train_method

                scalars = train_method.train(run, model, precision)
            else:
                from disent_cl.stages import train_estimator

                scalars = train_estimator.train(run, model, eval_steps)
        results = run.write_results(output.work, steps, scalars)
    if results["collapsed"] and steps:
        console.say(
            f"warning: the encoder collapsed. Its codes hardly differ between images (spread "
            f"{results['code_spread']:.2g}), so their scores mean little. Try another norm, a "
            "lower learning rate or a weaker regulariser."
        )
    console.say(f"Saved the model in {model_dir}")


def revision(model: Any = None, **_: Any) -> int:
    """Raised when the same settings would give another result."""
    return model.revision if isinstance(model, Method) else 1


def can_continue(model: Any = None, **_: Any) -> bool:
    """Whether a finished run can be made longer, and then equals an unbroken one."""
    return starting.obstacle(model) is None


def start_digest(model: Any = None, init_from: Any = None, **_: Any) -> str:
    """Identifies the weights that `model.init_from` names, wherever they lie."""
    if init_from is None:
        return ""
    source, digest = starting.source(model, init_from), hashlib.sha256()
    for file in sorted(source.glob("*.data-*")) if source.is_dir() else [source]:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def check(
    model: Any = None,
    training_steps: Any = None,
    random_seed: Any = None,
    batch_size: Any = None,
    eval_steps: Any = 1,
    training_epochs: Any = None,
    precision: Any = "auto",
    init_from: Any = None,
    snapshot_steps: Any = (),
    **_: Any,
) -> None:
    """Refuses bad `model.*` settings."""
    is_model = isinstance(model, Method) or (hasattr(model, "model_fn") and not callable(model))
    require(is_model, "model.model", model, "a model with brackets, such as @byol() or @vae()")
    if training_steps is None and training_epochs is None:
        raise ConfigError(
            "The length is not set. Bind model.training_steps or model.training_epochs."
        )
    if training_steps is None:
        limits.check("model", training_epochs=training_epochs)
    else:
        limits.check("model", training_steps=training_steps)
    least = model.smallest_batch if isinstance(model, Method) else 1
    require_count("model.batch_size", batch_size, least, limits.LARGEST_BATCH)
    limits.check("model", random_seed=random_seed, eval_steps=eval_steps, precision=precision)
    _check_snapshots(snapshot_steps, math.inf if training_steps is None else training_steps)
    if init_from is not None:
        starting.source(model, init_from)


def check_data(
    data: Any,
    model: Any = None,
    training_steps: int | None = None,
    training_epochs: float | None = None,
    batch_size: int = 1,
    random_seed: int = 0,
    snapshot_steps: Sequence[int] = (),
    **_: Any,
) -> tuple[Feed, int]:
    """Refuses data that cannot serve. Gives its batches, and the number of steps."""
    feed = Feed(data, batch_size, random_seed)
    if isinstance(model, Method):
        model.check_data(feed)
    if training_steps is None:
        training_steps = math.ceil((training_epochs or 0) * feed.steps_per_epoch)
    _check_snapshots(snapshot_steps, training_steps)
    return feed, training_steps


def _check_snapshots(steps: Any, last: float) -> None:
    valid = isinstance(steps, list | tuple) and all(is_count(step, 0, last) for step in steps)
    wanted = "a list of steps" + ("" if last == math.inf else f" from 0 to the run's last, {last}")
    require(valid, "model.snapshot_steps", steps, wanted)
