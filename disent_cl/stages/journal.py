"""A long stage's curves and checkpoints."""

import json
import shutil
import time
from collections.abc import Callable

from disent_cl import console
from disent_cl.errors import DataError
from disent_cl.stages import weights
from disent_cl.stages.output import Output
from disent_cl.stages.record import FORMAT_VERSION, write_json

Row = dict[str, float]
CURVES = "curves.json"


class Journal:
    """Opens with the rows and the state of the last checkpoint, if there is one."""

    def __init__(self, output: Output, checkpoint_seconds: float) -> None:
        from tensorboard.summary import Writer

        self._output, self._interval = output, checkpoint_seconds
        self._path = output.work / "checkpoint.npz"
        self._started = self._saved = time.monotonic()
        self.rows: list[Row] = []
        self.state: weights.Arrays = {}
        saved = self._last_checkpoint()
        shutil.rmtree(output.work / "tensorboard", ignore_errors=True)
        self._writer = Writer(str(output.work / "tensorboard"))
        if saved:
            rows, elapsed = json.loads(saved.pop("rows").item()), saved.pop("elapsed").item()
            self.take_up(rows, elapsed, saved)

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._writer.close()
        if kind is None:
            curves = {"format_version": FORMAT_VERSION, "rows": self.rows}
            write_json(self._output.work / CURVES, curves)

    @property
    def step(self) -> int:
        return int(self.rows[-1]["step"]) if self.rows else 0

    @property
    def elapsed(self) -> float:
        """Seconds of work, before a kill too."""
        return time.monotonic() - self._started

    def take_up(self, rows: list[Row], elapsed: float, state: weights.Arrays) -> None:
        """Goes on from earlier work."""
        self._started -= elapsed
        self.state = state
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        self.rows.append(row)
        for name in row.keys() - {"step"}:
            self._writer.add_scalar(name, row[name], int(row["step"]))

    def checkpoint(self, state: Callable[[], weights.Arrays] = dict, now: bool = False) -> None:
        """Saves the rows and `state()`, if a checkpoint is due."""
        if not now and time.monotonic() - self._saved < self._interval:
            return
        progress = {"rows": json.dumps(self.rows), "elapsed": self.elapsed}
        weights.write(self._path, state() | progress)
        self._output.keep()
        self._writer.flush()
        self._saved = time.monotonic()

    def _last_checkpoint(self) -> weights.Arrays:
        if not self._path.exists():
            return {}
        remedy = "Add --overwrite to start again."
        try:
            saved = weights.read(self._path, remedy)
            if saved.keys() == {"rows", "elapsed"}:  # An Estimator keeps its own state.
                weights.read_estimators(self._output.work / weights.ESTIMATORS, remedy)
        except DataError:
            if not self._output.overwrite:
                raise
            console.say("The checkpoint is damaged; starting again.")
            self._path.unlink()
            self._output.fresh(weights.ESTIMATORS)
            return {}
        return saved
