"""Trains a `Method` on our trainer."""

import shutil
from pathlib import Path

import keras
import numpy as np

from disent_cl import console
from disent_cl.compat.relics import write_animation
from disent_cl.data.decoding import with_channels
from disent_cl.engine import device
from disent_cl.engine.export import export
from disent_cl.errors import ConfigError
from disent_cl.methods.base import Method
from disent_cl.methods.task import pixels_of
from disent_cl.methods.training import Training
from disent_cl.stages import starting, weights
from disent_cl.stages.journal import Row
from disent_cl.stages.training_run import Run

SHOWN_PAIRS = 8


def train(run: Run, method: Method, precision: str, eval_steps: int) -> Row:
    """Writes the module and the weights, and gives the task's evaluation or its last losses."""
    journal, training = run.journal, _start(run, method, precision)
    run.provenance |= training.task.provenance()
    run.provenance["backend"] = keras.backend.backend()
    run.provenance["device"] = "gpu" if device.gpu_bytes() else "cpu"
    if keras.backend.backend() == "jax":
        _try_export(run, training)

    def save_encoder(folder: Path) -> None:
        export(training.task.signatures(), folder / "tfhub")
        weights.write(folder / weights.OURS, training.get_state("encoder"))

    losses = {k: v for row in journal.rows[-1:] for k, v in row.items() if k != "step"}
    run.snapshot(journal.step, losses, save_encoder)
    with run.reporting(journal.step, every=1) as report:
        for step, losses in training.run(journal.step, run.snapshot_steps):
            report(step, losses)
            run.snapshot(step, losses, save_encoder)
            journal.checkpoint(training.get_state)
    export(training.task.signatures(), run.output.fresh("tfhub"))
    weights.write(run.output.work / weights.OURS, training.get_state())
    if method.weakly_supervised:
        _animate_pairs(training, run.output.fresh("visualizations") / "weak")
    return training.evaluate(eval_steps) or losses


def _animate_pairs(training: Training, folder: Path) -> None:
    """The first step's pairs side by side, as two frames."""
    batch = training.batch(0) | training.trainer.resident
    firsts, seconds = np.split(np.array(pixels_of(batch)) / 255, 2)
    frames = [np.hstack(list(images[:SHOWN_PAIRS])) for images in (firsts, seconds)]
    folder.mkdir(parents=True)
    write_animation(str(folder / "animation.gif"), [with_channels(x, 3) for x in frames], fps=1)


def _start(run: Run, method: Method, precision: str) -> Training:
    scaling = run.feed.data.imagenet_scaling
    if run.init_from:  # Its weights expect the images as it saw them.
        scaling = starting.recorded(run.init_from.parent, "provenance").get(
            "imagenet_scaling", False
        )
    training = Training(method, run.feed, run.steps, precision, scaling)
    if run.journal.state:
        training.set_state(run.journal.state)
    elif run.init_from:
        taken = training.start_from(weights.read(run.init_from, "Copy or train it again."))
        if "encoder" not in taken:
            raise starting.misfit(run.init_from)
        console.say(f"Starting from {run.init_from.parent}: {', '.join(taken)}")
    return training


def _try_export(run: Run, training: Training) -> None:
    """TensorFlow must run what JAX exports, and not every pair of their versions can."""
    folder = run.output.fresh("trial")
    try:
        export(training.task.signatures(), folder / "tfhub")
        run.codes(folder, count=1)
    except (OSError, ConfigError):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        raise ConfigError(
            f"JAX cannot export this model for TensorFlow ({cause}). Set KERAS_BACKEND=tensorflow, "
            "or install a version of jax that suits your TensorFlow."
        ) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
