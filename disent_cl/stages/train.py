"""The training stage, for our methods and for any dlib model."""

import contextlib
import hashlib
import math
import os
import re
from collections.abc import Sequence
from typing import Any

import gin

from disent_cl import console
from disent_cl.data.feed import Feed
from disent_cl.errors import ConfigError, DataError, is_count, require, require_count
from disent_cl.methods import vaes
from disent_cl.methods.autoencoder import Autoencoder
from disent_cl.methods.base import Method
from disent_cl.methods.vae_parts import NotOurs
from disent_cl.stages import common, config, limits, starting, weights
from disent_cl.stages.journal import Journal
from disent_cl.stages.output import Output
from disent_cl.stages.training_run import Run

DLIBS_VAES = "disentanglement_lib.methods.unsupervised.vae"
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
    estimator: bool = False,
) -> None:
    """Trains for `training_steps` or, where that is None, for `training_epochs`.

    `estimator` keeps dlib's own VAEs on its Estimator.
    """
    settings: dict[str, Any] = {
        "model": model,
        "training_steps": training_steps,
        "training_epochs": training_epochs,
        "random_seed": random_seed,
        "batch_size": batch_size,
        "snapshot_steps": snapshot_steps,
    }
    check(**settings, eval_steps=eval_steps, precision=precision, init_from=init_from)
    limits.check("model", checkpoint_seconds=checkpoint_seconds, estimator=estimator)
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
    with output:
        provenance = common.announce(data) | {"seed": random_seed}
        with Journal(output, checkpoint_seconds) as journal:
            run = Run(output, journal, feed, steps, snapshot_steps, source, provenance)
            method = model if isinstance(model, Method) else _method_for(model, run, estimator)
            run.describe(method or Autoencoder)
            starting.continue_finished(run, method)
            if method:
                from disent_cl.stages import train_method

                scalars = train_method.train(run, method, precision, eval_steps)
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


def _method_for(model: Any, run: Run, estimator: bool) -> Method | None:
    """One of dlib's VAEs as our method, or None where it needs the Estimator."""
    kind, method = type(model), None
    has_begun_there = (run.output.work / weights.ESTIMATORS).exists()
    starts_there = run.init_from and run.init_from.name == weights.ESTIMATORS
    if kind.__module__ == DLIBS_VAES and not (estimator or has_begun_there or starts_there):
        with contextlib.suppress(KeyError, NotOurs, DataError):
            candidate = vaes.BY_DLIBS_CLASS[kind.__name__](**vars(model))
            candidate.check_data(run.feed)
            method = candidate
    if run.init_from and not (method or starts_there):
        raise starting.other_kind(run.init_from)
    return method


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
