"""One run of a sweep, in a process of its own: no gin state, memory or crash is shared.

The parent sends the job on standard input and keeps that open. When the parent dies, the pipe
closes, and this process stops too, so that the run can resume elsewhere.
"""

import contextlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from disent_cl.compat import views
from disent_cl.stages.failures import record_failures

POLL_SECONDS = 0.1
KILLED = -9  # The status after SIGKILL, a name that Windows lacks.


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
            killed = status == KILLED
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


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    request, folder, overwrite = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    views.start_quickly()
    from disent_cl.study import runner

    record_failures(Path(folder), runner.run_request(request, Path(folder), overwrite))


if __name__ == "__main__":
    main()
