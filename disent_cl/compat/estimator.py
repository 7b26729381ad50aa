"""As much of TensorFlow 1's TPUEstimator as a dlib `model_fn` needs."""

import contextlib
import inspect
import os
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

InputFn = Callable[..., Any]
RunConfig = TPUConfig = SimpleNamespace
SUMMARY_EVERY = 100


class ModeKeys:
    TRAIN, EVAL, PREDICT = "train", "eval", "infer"


@dataclass
class TPUEstimatorSpec:
    mode: str
    predictions: Any = None
    loss: Any = None
    train_op: Any = None
    eval_metrics: Any = None
    eval_metric_ops: Any = None
    training_hooks: Any = None  # Not run: the stage shows progress and writes the curves.
    evaluation_hooks: Any = None


EstimatorSpec = TPUEstimatorSpec


class TPUEstimator:
    """Each call builds a graph whose seed follows from the run's seed and the step reached."""

    def __init__(
        self,
        model_fn: Callable[..., TPUEstimatorSpec],
        model_dir: str,
        train_batch_size: int,
        eval_batch_size: int | None = None,
        config: Any = None,
        use_tpu: bool = False,
    ) -> None:
        self.model_fn, self.model_dir = model_fn, str(model_dir)
        self.batch_sizes = {"train": train_batch_size, "eval": eval_batch_size or train_batch_size}
        self.seed = getattr(config, "tf_random_seed", None) or 0

    def latest_checkpoint(self) -> str | None:
        return tf.train.latest_checkpoint(self.model_dir)

    @property
    def step(self) -> int:
        checkpoint = self.latest_checkpoint()
        return int(checkpoint.rpartition("-")[2]) if checkpoint else 0

    def train(
        self,
        input_fn: InputFn,
        steps: int,
        on_step: Callable[[int, dict[str, float]], None] = lambda step, scalars: None,
    ) -> None:
        """Makes `steps` updates and saves a checkpoint. `on_step` gets the loss and summaries."""
        first = self.step
        with self._model(input_fn, ModeKeys.TRAIN) as spec:
            # A model with two optimisers would count each update twice.
            reached = tf.placeholder(tf.int64, [])
            with tf.control_dependencies([tf.group(spec.train_op)]):
                update = tf.train.get_global_step().assign(reached, read_value=False)
            summaries = tf.summary.merge_all()
            with self._session() as (session, saver):
                for step in range(first + 1, first + steps + 1):
                    wanted = (
                        [summaries] if summaries is not None and step % SUMMARY_EVERY == 0 else []
                    )
                    _, loss, *raw = session.run([update, spec.loss, *wanted], {reached: step})
                    values = [value for text in raw for value in tf.Summary.FromString(text).value]
                    scalars = {v.tag: v.simple_value for v in values if v.HasField("simple_value")}
                    on_step(step, scalars | {"loss": float(loss)})
                previous = self.latest_checkpoint()
                saver.recover_last_checkpoints([previous] if previous else [])
                path = os.path.join(self.model_dir, "model.ckpt")
                saver.save(session, path, first + steps, write_meta_graph=False)

    def evaluate(self, input_fn: InputFn, name: str | None = None) -> dict[str, Any]:
        with self._model(input_fn, ModeKeys.EVAL) as spec:
            metrics = {"loss": tf.metrics.mean(spec.loss), **(spec.eval_metric_ops or {})}
            if spec.eval_metrics:
                function, tensors = spec.eval_metrics
                metrics |= function(**tensors) if isinstance(tensors, dict) else function(*tensors)
            update = tf.group([update for _, update in metrics.values()])
            with self._session() as (session, _):
                with contextlib.suppress(tf.errors.OutOfRangeError):
                    while True:
                        session.run(update)
                results = session.run({key: value for key, (value, _) in metrics.items()})
        return results | {"global_step": self.step}

    @contextlib.contextmanager
    def _model(self, input_fn: InputFn, mode: str) -> Iterator[TPUEstimatorSpec]:
        with tf.Graph().as_default():
            seed = int(np.random.default_rng([self.seed, self.step]).integers(2**31))
            tf.set_random_seed(seed)
            random.seed(seed)  # Keras 2 seeds its initialisers from Python's generator.
            tf.train.create_global_step()
            params = {"batch_size": self.batch_sizes[mode]}
            batch = input_fn(params)
            if hasattr(batch, "element_spec"):
                batch = tf.data.make_one_shot_iterator(batch).get_next()
            features, labels = batch if isinstance(batch, tuple) else (batch, None)
            offered = {"labels": labels, "mode": mode, "params": params}
            taken = inspect.signature(self.model_fn).parameters
            yield self.model_fn(features, **{k: v for k, v in offered.items() if k in taken})

    @contextlib.contextmanager
    def _session(self) -> Iterator[tuple[tf.Session, tf.train.Saver]]:
        os.makedirs(self.model_dir, exist_ok=True)
        saver = tf.train.Saver(max_to_keep=1, save_relative_paths=True)
        with tf.Session() as session:
            if checkpoint := self.latest_checkpoint():
                saver.restore(session, checkpoint)
            else:
                session.run(tf.global_variables_initializer())
            session.run(tf.local_variables_initializer())
            yield session, saver
