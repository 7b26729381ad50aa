"""One run of a sweep, in a process of its own: no gin state, memory or crash is shared.

The parent sends the job on standard input and keeps that open. When the parent dies, the pipe
closes, and this process stops too, so that the run can resume elsewhere.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from disent_cl.compat import views
from disent_cl.errors import UserError
from disent_cl.stages.output import FORMAT_VERSION, write_json

FAILURES = "failures.json"
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Job:
    request: dict[str, Any]  # What to run; it travels as JSON.
    root: Path
    cwd: Path
    overwrite: bool


class Process:
    """A job that has been started. Leaving the context stops it if it has not ended."""

    def __init__(self, job: Job, environment: dict[str, str]) -> None:
        self.job = job
        job.root.mkdir(parents=True, exist_ok=True)
        with (job.root / "log.txt").open("a") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=job.cwd,
                env=os.environ | environment,
            )
        message = json.dumps([job.request, str(job.root), job.overwrite]) + "\n"
        assert self._process.stdin
        with (
            contextlib.suppress(BrokenPipeError),  # It died at once, which `has_ended` records.
            open(self._process.stdin.fileno(), "w", closefd=False) as pipe,
        ):
            pipe.write(message)

    def has_ended(self) -> bool:
        """Records a crash, which the process could not do itself."""
        status = self._process.poll()
        if status:
            killed = status == -signal.SIGKILL
            cause = "was killed, perhaps for memory" if killed else f"ended with status {status}"
            record_failures(self.job.root, {"process": f"The run {cause}."})
        return status is not None

    def stop(self) -> None:
        with self._process:
            self._process.kill()

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def record_failures(root: Path, failures: dict[str, str]) -> None:
    if failures:
        write_json(root / FAILURES, {"format_version": FORMAT_VERSION, "failures": failures})
    else:
        (root / FAILURES).unlink(missing_ok=True)


def read_failures(root: Path) -> dict[str, str]:
    return (
        json.loads((root / FAILURES).read_text())["failures"] if (root / FAILURES).exists() else {}
    )


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    """A failed step is recorded. The steps that do not need it still run."""
    request, folder, overwrite = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    views.start_quickly()
    from disent_cl.study import pipeline

    root, failures = Path(folder), {}
    unfinished: set[str | None] = set()
    for step in pipeline.plan(request["files"], request["bindings"]):
        if step.source in unfinished:
            unfinished.add(step.folder)
            continue
        print(f"[{step.folder}]", flush=True)
        try:
            step.run(root, overwrite)
        except Exception as error:
            traceback.print_exc()
            unfinished.add(step.folder)
            summary = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            failures[step.folder] = error.line if isinstance(error, UserError) else summary
    record_failures(root, failures)


if __name__ == "__main__":
    main()
