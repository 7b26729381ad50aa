"""Trains a method. A step depends only on the seed and its number, so runs can resume."""

from collections.abc import Collection, Iterator
from typing import Any

import keras
import numpy as np

from disent_cl import parallel
from disent_cl.data.feed import Feed
from disent_cl.engine import device, state
from disent_cl.engine.trainer import Batch, Trainer
from disent_cl.methods.base import Method
from disent_cl.methods.task import Plan

STREAMED_BYTES_PER_CALL = 2**28


class Training:
    def __init__(
        self,
        method: Method,
        feed: Feed,
        steps: int,
        precision: str,
        imagenet_scaling: bool = False,
        on_gpu: bool | None = None,
    ) -> None:
        """`on_gpu` forces the GPU's way of running: one compiled loop over resident images."""
        self.feed, self.steps = feed, steps
        keras.utils.set_random_seed(feed.seed)
        shape = tuple(feed.data.observation_shape)
        plan = Plan(shape, feed.num_images, feed.batch_size, steps, precision, imagenet_scaling)
        self.task = method.task(plan)
        room = device.gpu_bytes() // 3 if on_gpu is None else on_gpu * STREAMED_BYTES_PER_CALL
        feed.resident = feed.total_bytes <= room
        resident = {"pixels": feed.all_pixels()} if feed.resident else {}
        self.trainer = Trainer(self.task, resident, on_gpu)
        self.steps_per_call = 100 if self.trainer.whole_loop else self.task.steps_per_row
        if not resident:
            limit = max(1, STREAMED_BYTES_PER_CALL // feed.batch_bytes)
            self.steps_per_call = min(self.steps_per_call, limit)

    def run(
        self, start: int = 0, stops: Collection[int] = ()
    ) -> Iterator[tuple[int, dict[str, float]]]:
        """Trains to the end. It yields the step count and the recent losses, also at `stops`."""
        updates = self.trainer.updates
        changes = [end for update in updates for end in (update.steps.start, update.steps.stop)]
        calls = self._calls(start, [*stops, *changes])
        for steps, batches in parallel.prefetch(self._batches, calls):
            names = [updates[index].name for index in self.trainer.taken_at(steps.start)]
            losses = self.trainer.train(batches, steps.start).mean(axis=0)
            yield steps.stop, dict(zip(names, losses.tolist(), strict=True)) | self.task.watched()

    def evaluate(self, count: int) -> dict[str, float]:
        """The means of what the task evaluates, over the batches that would come next."""
        if not self.task.evaluated:
            return {}
        steps = range(self.steps, self.steps + count)
        calls = (
            steps[start : start + self.steps_per_call]
            for start in range(0, count, self.steps_per_call)
        )
        terms = [
            self.trainer.predict(batches) for _, batches in parallel.prefetch(self._batches, calls)
        ]
        means = np.concatenate(terms).mean(axis=0, dtype=np.float64).tolist()
        return dict(zip(self.task.evaluated, means, strict=True))

    def batch(self, step: int) -> Batch:
        return self.task.draw(self.feed, step, np.random.default_rng([self.feed.seed, step, 1]))

    def get_state(self, part: str = "") -> state.State:
        return state.values(_of_part(self.trainer.variables, part))

    def set_state(self, saved: state.State) -> None:
        state.restore(self.trainer.variables, saved)

    def start_from(self, saved: state.State) -> list[str]:
        """Takes each trainable part that another model has in the same shape, and names them."""
        own = state.by_name(self.task)
        taken = []
        for part in dict.fromkeys(name.partition("/")[0] for name in own if own[name].trainable):
            if state.fits(_of_part(own, part), _of_part(saved, part)):
                state.restore(_of_part(own, part), _of_part(saved, part))
                taken.append(part)
        self.task.after_loading()
        return taken

    def _calls(self, start: int, stops: Collection[int]) -> Iterator[range]:
        while start < self.steps:
            regular = (start // self.steps_per_call + 1) * self.steps_per_call
            end = min(regular, self.steps, *(stop for stop in stops if stop > start))
            yield range(start, end)
            start = end

    def _batches(self, steps: range) -> tuple[range, Batch]:
        batches = [self.batch(step) for step in steps]
        return steps, {key: np.stack([batch[key] for batch in batches]) for key in batches[0]}


def _of_part(named: dict[str, Any], part: str) -> dict[str, Any]:
    """All of them, where `part` is empty."""
    return {name: x for name, x in named.items() if part in ("", name.partition("/")[0])}
