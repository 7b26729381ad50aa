"""One run of a sweep, in a process of its own: no gin state, memory or crash is shared.

The worker sends a request on standard input and keeps it open. When the worker dies, the pipe
closes, and this process stops too, so that the run can resume elsewhere.
"""

import json
import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from disent_cl.compat import views
from disent_cl.errors import UserError
from disent_cl.stages.output import FORMAT_VERSION, write_json

FAILURES = "failures.json"
Share = tuple[int, int]  # This worker's place among the workers on its machine, and their number.


def visible_gpus() -> list[str]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is not None:
        return [gpu for gpu in listed.split(",") if gpu not in ("", "-1")]
    return [str(index) for index, _ in enumerate(Path("/proc/driver/nvidia/gpus").glob("*"))]


def environment(share: Share, cores: int, gpus: Sequence[str]) -> dict[str, str]:
    place, workers = share
    threads = str(max(1, cores // workers))
    names = (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "TF_NUM_INTRAOP_THREADS",
        "TF_NUM_INTEROP_THREADS",
    )
    settings = dict.fromkeys(names, threads)
    if gpus:
        settings |= {
            "CUDA_VISIBLE_DEVICES": gpus[place % len(gpus)],
            "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        }
    return settings


def launch(request: dict[str, Any], shares: dict[str, Share]) -> None:
    """The Dask task."""
    import distributed

    from disent_cl import parallel

    share = shares.get(str(distributed.get_worker().name), (0, 1))
    # Dask sets OMP_NUM_THREADS=1 in its workers, which says nothing about the machine.
    cores = parallel.allowed_cores()
    if request["remote"] and cores < (os.cpu_count() or 1):
        share = (0, 1)  # A batch system has given this worker cores of its own.
    root = Path(request["root"])
    root.mkdir(parents=True, exist_ok=True)
    with (root / "log.txt").open("a") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=request["cwd"],
            env=os.environ | environment(share, cores, visible_gpus()),
        )
    assert process.stdin
    with process.stdin as pipe:
        pipe.write(json.dumps(request).encode() + b"\n")
        pipe.flush()
        status = process.wait()
    if status:
        cause = "was killed, perhaps for memory" if status == -9 else f"ended with status {status}"
        record_failures(root, {"process": f"The run {cause}."})


def record_failures(root: Path, failures: dict[str, str]) -> None:
    if failures:
        write_json(root / FAILURES, {"format_version": FORMAT_VERSION, "failures": failures})
    else:
        (root / FAILURES).unlink(missing_ok=True)


def read_failures(root: Path) -> dict[str, str]:
    return (
        json.loads((root / FAILURES).read_text())["failures"] if (root / FAILURES).exists() else {}
    )


def _exit_with_worker() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    """A failed step is recorded. The steps that do not need it still run."""
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_worker, daemon=True).start()
    views.start_quickly()
    from disent_cl.study import pipeline

    root, failures = Path(request["root"]), {}
    unfinished: set[str | None] = set()
    for step in pipeline.plan(request["files"], request["bindings"]):
        if step.source in unfinished:
            unfinished.add(step.folder)
            continue
        print(f"[{step.folder}]", flush=True)
        try:
            step.run(root, request["overwrite"])
        except Exception as error:
            traceback.print_exc()
            unfinished.add(step.folder)
            summary = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            failures[step.folder] = error.line if isinstance(error, UserError) else summary
    record_failures(root, failures)


if __name__ == "__main__":
    main()
