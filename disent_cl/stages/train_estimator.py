"""Trains a model that has dlib's `model_fn`, on the stand-in for TensorFlow 1's Estimator."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf
from disentanglement_lib.methods.unsupervised import gaussian_encoder_model

from disent_cl import console
from disent_cl.compat.estimator import SUMMARY_EVERY, RunConfig, TPUEstimator
from disent_cl.stages import starting, weights
from disent_cl.stages.journal import Row
from disent_cl.stages.training_run import Run


def train(run: Run, model: Any, eval_steps: int) -> Row:
    """Writes the module and the checkpoint, and gives the model's own evaluation."""
    feed, shape = run.feed, list(run.feed.data.observation_shape)
    device = "gpu" if tf.config.list_physical_devices("GPU") else "cpu"
    run.provenance |= {"precision": "float32", "backend": "tensorflow", "device": device}
    checkpoints = run.output.work / weights.ESTIMATORS
    config = RunConfig(tf_random_seed=feed.seed)
    estimator = TPUEstimator(model.model_fn, str(checkpoints), feed.batch_size, config=config)

    def batches(first: int, count: int) -> Callable[[Any], Any]:
        return lambda params: tf.data.Dataset.from_generator(
            lambda: map(feed.observations, range(first, first + count)),
            output_signature=tf.TensorSpec([feed.batch_size, *shape], tf.float32),
        ).prefetch(2)

    def export(folder: Path) -> None:
        checkpoint = tf.train.latest_checkpoint(str(folder / weights.ESTIMATORS))
        shutil.rmtree(folder / "tfhub", ignore_errors=True)
        gaussian_encoder_model.export_as_tf_hub(model, shape, checkpoint, str(folder / "tfhub"))

    def save_start(folder: Path) -> None:
        shutil.copytree(checkpoints, folder / weights.ESTIMATORS)
        export(folder)

    def save_session(folder: Path) -> None:
        _save(tf.get_default_session(), folder / weights.ESTIMATORS / "model.ckpt")
        export(folder)

    def on_step(step: int, scalars: Row) -> None:
        report(step, scalars)
        run.snapshot(step, {"loss": scalars["loss"]}, save_session)

    if estimator.step == 0 and (run.init_from or 0 in run.snapshot_steps or not run.steps):
        estimator.train(batches(0, 0), 0)
        if run.init_from:
            _start_from(run.init_from, checkpoints)
        run.snapshot(0, {}, save_start)
    # TensorFlow 1's random ops cannot be saved. They are seeded anew at each checkpoint, and
    # the checkpoints fall on fixed steps, so a resumed run draws what an unbroken one does.
    stretch = min(5000, max(500, run.steps // 10))
    with run.reporting(estimator.step, SUMMARY_EVERY) as report:
        while estimator.step < run.steps:
            count = min(stretch, run.steps - estimator.step)
            estimator.train(batches(estimator.step, count), count, on_step)
            run.journal.checkpoint(now=True)
    export(run.output.work)
    return estimator.evaluate(batches(run.steps, eval_steps))


def _start_from(source: Path, checkpoints: Path) -> None:
    """Rewrites the checkpoint of step 0 with the weights that the source has by the same names."""
    remedy = "Copy or train it again."
    own, given = (weights.read_estimators(folder, remedy) for folder in (checkpoints, source))
    # The step and Adam's powers are scalars, and an optimiser's slots are named WEIGHT/SLOT.
    layers = [name for name in own if own[name].ndim and name.rpartition("/")[0] not in own]
    shared = [name for name in layers if name in given]
    lacks_encoder = any(name.startswith("encoder/") and name not in given for name in layers)
    if not shared or lacks_encoder or any(own[name].shape != given[name].shape for name in shared):
        raise starting.misfit(source)
    own |= {name: given[name] for name in shared}
    with tf.Graph().as_default(), tf.Session() as session:
        for name, value in own.items():
            tf.get_variable(name, initializer=value)
        session.run(tf.global_variables_initializer())
        _save(session, checkpoints / "model.ckpt-0")
    parts = sorted({name.partition("/")[0] for name in shared})
    console.say(f"Starting from {source.parent}: {', '.join(parts)}")


def _save(session: tf.Session, prefix: Path) -> None:
    prefix.parent.mkdir(exist_ok=True)
    tf.train.Saver(save_relative_paths=True).save(session, str(prefix), write_meta_graph=False)
