"""What every way of training does on the way: report, keep snapshots, and write the results."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from disent_cl import console
from disent_cl.data.feed import Feed
from disent_cl.errors import ConfigError
from disent_cl.methods import collapse
from disent_cl.methods.base import Method
from disent_cl.stages import probe
from disent_cl.stages.journal import Journal, Row
from disent_cl.stages.output import Output

SNAPSHOTS = "snapshots"


def snapshot_folder(model: Path, step: int) -> Path:
    return model / SNAPSHOTS / f"step{step}"


@dataclass
class Run:
    output: Output
    journal: Journal
    feed: Feed
    steps: int
    snapshot_steps: Sequence[int]
    init_from: Path | None
    provenance: dict[str, Any]

    def describe(self, method: Method | type[Method]) -> None:
        self.provenance |= {"family": method.family, "unit_prior": method.unit_prior}
        if method.weakly_supervised:
            self.provenance["weakly_supervised"] = True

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
                if not all(map(math.isfinite, scalars.values())):
                    raise ConfigError(
                        f"Training diverged: a loss is not finite at step {step}. "
                        "Bind a lower learning rate."
                    )
                if step > self.journal.step and (step % every == 0 or step == self.steps):
                    self.journal.add({"step": step} | scalars)
                bar.set_postfix(loss=f"{scalars['loss']:.4g}", refresh=False)
                bar.update(step - bar.n)

            yield report

    def snapshot(self, step: int, scalars: Row, save: Callable[[Path], None]) -> None:
        """If one is due, makes a model folder, into which `save` writes the module and weights."""
        if step not in self.snapshot_steps or snapshot_folder(self.output.work, step).exists():
            return
        folder = self.output.fresh("snapshot")
        folder.mkdir()
        save(folder)
        self.write_results(folder, step, scalars, snapshot=step)
        (self.output.work / "results").rename(folder / "results")
        (self.output.work / SNAPSHOTS).mkdir(exist_ok=True)
        folder.rename(snapshot_folder(self.output.work, step))

    def write_results(
        self, model: Path, step: int, scalars: Row, **provenance: Any
    ) -> dict[str, Any]:
        """Adds the health of the module in `model`, and leaves its probe there."""
        means, logvars = self.codes(model)
        unit_prior = self.provenance["unit_prior"]
        probe.write(model, means, logvars if unit_prior else None)
        results = scalars | collapse.health(means, unit_prior=unit_prior)
        results |= {"global_step": step, "elapsed_time": self.journal.elapsed}
        self.output.write_results(results, **self.provenance, **provenance)
        return results

    def codes(self, model: Path, count: int = probe.IMAGES) -> tuple[np.ndarray, np.ndarray]:
        """The means and log-variances of the same images for every model."""
        from disent_cl.represent.gaussian import GaussianEncoder

        images = self.feed.data.sample_observations(count, np.random.RandomState(0))
        found = GaussianEncoder(model)(images)
        if not np.isfinite(found["mean"]).all():
            raise ConfigError(
                "Training diverged: the codes are not finite. Bind a lower learning rate."
            )
        return found["mean"], found["logvar"]
