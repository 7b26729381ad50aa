"""A long stage's curves and checkpoints."""

import json
import os
import shutil
import time
from collections.abc import Callable

import numpy as np

from disent_cl.stages.output import Output
from disent_cl.stages.record import FORMAT_VERSION, write_json

Row = dict[str, float]


class Journal:
    """Opens with the rows and the state of the last checkpoint, if there is one."""

    def __init__(self, output: Output, checkpoint_seconds: float) -> None:
        from tensorboard.summary import Writer

        self._output, self._interval = output, checkpoint_seconds
        self._path = output.work / "checkpoint.npz"
        self._started = self._saved = time.monotonic()
        self.rows: list[Row] = []
        self.state: list[np.ndarray] = []
        rows = []
        if self._path.exists():
            with np.load(self._path) as saved:
                rows = json.loads(saved["rows"].item())
                self._started -= saved["elapsed"].item()
                self.state = [saved[f"arr_{i}"] for i in range(len(saved) - 2)]
        shutil.rmtree(output.work / "tensorboard", ignore_errors=True)
        self._writer = Writer(str(output.work / "tensorboard"))
        for row in rows:
            self.add(row)

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._writer.close()
        if kind is None:
            curves = {"format_version": FORMAT_VERSION, "rows": self.rows}
            write_json(self._output.work / "curves.json", curves)

    @property
    def step(self) -> int:
        return int(self.rows[-1]["step"]) if self.rows else 0

    @property
    def elapsed(self) -> float:
        """Seconds of work, before a kill too."""
        return time.monotonic() - self._started

    def add(self, row: Row) -> None:
        self.rows.append(row)
        for name in row.keys() - {"step"}:
            self._writer.add_scalar(name, row[name], int(row["step"]))

    def checkpoint(self, state: Callable[[], list[np.ndarray]] = list, now: bool = False) -> None:
        """Saves the rows and `state()`, if a checkpoint is due."""
        if not now and time.monotonic() - self._saved < self._interval:
            return
        scratch = self._path.with_suffix(".tmp")
        with scratch.open("wb") as file:
            np.savez(file, *state(), rows=json.dumps(self.rows), elapsed=self.elapsed)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(self._path)
        self._output.keep()
        self._writer.flush()
        self._saved = time.monotonic()
