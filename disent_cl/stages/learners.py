"""The two ways to train: our Keras models, and dlib's `model_fn` models."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from disent_cl import console
from disent_cl.data.feed import Feed
from disent_cl.errors import ConfigError, DataError
from disent_cl.methods.settings import Siamese
from disent_cl.stages.journal import Journal, Row
from disent_cl.stages.output import Output

Outcome = tuple[dict[str, Any], dict[str, Any]]  # The results, and how they were computed.


@dataclass
class Run:
    output: Output
    journal: Journal
    feed: Feed
    steps: int

    @contextlib.contextmanager
    def reporting(self, start: int, every: int) -> Iterator[Callable[[int, Row], None]]:
        """Gives a function that shows progress, keeps the curves and stops a diverged run."""
        if start < self.steps:
            console.say(
                f"Training for {self.steps} steps; "
                f"curves: tensorboard --logdir {self.output.name}.partial"
            )
        with console.progress("Training", total=self.steps, initial=start, unit=" steps") as bar:

            def report(step: int, scalars: Row) -> None:
                if not math.isfinite(scalars["loss"]):
                    raise ConfigError(
                        f"Training diverged: the loss is {scalars['loss']} at step {step}. "
                        "Bind a lower learning rate."
                    )
                if step > self.journal.step and (step % every == 0 or step == self.steps):
                    self.journal.add({"step": step} | scalars)
                bar.set_postfix(loss=f"{scalars['loss']:.4g}", refresh=False)
                bar.update(step - bar.n)

            yield report


def train_siamese(run: Run, settings: Siamese, precision: str) -> Outcome:
    shape = run.feed.data.observation_shape
    if shape not in ([64, 64, 1], [64, 64, 3]):
        raise DataError(f"The images have shape {shape}. BYOL and SimSiam need 64 x 64 x 1 or 3.")

    import keras

    from disent_cl.engine import device
    from disent_cl.host import keras_graph
    from disent_cl.methods.training import SiameseTraining

    journal, training = run.journal, SiameseTraining(settings, run.feed, run.steps, precision)
    if journal.state:
        training.trainer.set_state(journal.state)
    with run.reporting(journal.step, every=1) as report:
        for step, loss in training.run(journal.step):
            report(step, {"loss": loss})
            journal.checkpoint(training.trainer.get_state)
    encoder = training.float32_encoder()
    keras_graph.export_encoder(encoder, shape, run.output.fresh("tfhub"))
    setup = {"precision": training.precision, "backend": keras.backend.backend()}
    results = {"loss": journal.rows[-1]["loss"]} if journal.rows else {}
    return results, setup | {"device": "gpu" if device.gpu_bytes() else "cpu"}


def train_estimator(run: Run, model: Any, eval_steps: int) -> Outcome:
    import tensorflow as tf
    from disentanglement_lib.methods.unsupervised import gaussian_encoder_model

    from disent_cl.compat.estimator import SUMMARY_EVERY, RunConfig, TPUEstimator

    feed = run.feed
    shape = list(feed.data.observation_shape)

    def batches(first: int, count: int) -> Callable[[Any], Any]:
        return lambda params: tf.data.Dataset.from_generator(
            lambda: map(feed.observations, range(first, first + count)),
            output_signature=tf.TensorSpec([feed.batch_size, *shape], tf.float32),
        ).prefetch(2)

    checkpoints = str(run.output.work / "tf_checkpoint")
    config = RunConfig(tf_random_seed=feed.seed)
    estimator = TPUEstimator(model.model_fn, checkpoints, feed.batch_size, config=config)
    # TensorFlow 1's random ops cannot be saved. They are seeded anew at each checkpoint, and
    # the checkpoints fall on fixed steps, so a resumed run draws what an unbroken one does.
    stretch = min(5000, max(500, run.steps // 10))
    with run.reporting(estimator.step, SUMMARY_EVERY) as report:
        while estimator.step < run.steps or not estimator.latest_checkpoint():
            count = min(stretch, run.steps - estimator.step)
            estimator.train(batches(estimator.step, count), count, report)
            run.journal.checkpoint(now=True)
    module = str(run.output.fresh("tfhub"))
    gaussian_encoder_model.export_as_tf_hub(model, shape, estimator.latest_checkpoint(), module)
    device = "gpu" if tf.config.list_physical_devices("GPU") else "cpu"
    setup = {"precision": "float32", "backend": "tensorflow", "device": device}
    return estimator.evaluate(batches(run.steps, eval_steps)), setup
