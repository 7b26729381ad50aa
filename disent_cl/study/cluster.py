"""Runs a sweep's points: as processes on this machine, or on a Dask cluster."""

import collections
import contextlib
import json
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from disent_cl import console, parallel
from disent_cl.stages.failures import read_failures
from disent_cl.study import job, shares, sweeps

BYTES_PER_WORKER = 4 * 2**30

# Takes all the jobs, and yields each when it has ended.
Executor = Callable[[Sequence[job.Job]], Generator[job.Job, None, None]]


@dataclass
class Outcome:
    total: int
    failed: dict[Path, dict[str, str]] = field(default_factory=dict)
    collapsed: list[Path] = field(default_factory=list)

    def add(self, root: Path) -> None:
        """Reads what a run that has ended left in its folder."""
        if failures := read_failures(root):
            self.failed[root] = failures
        trained = root / "model/results/json/train_results.json"
        # A damaged file is that run's failure, and must not end the sweep.
        with contextlib.suppress(OSError, ValueError):
            if json.loads(trained.read_text()).get("collapsed"):
                self.collapsed.append(root)

    def summary(self) -> str:
        lines = [f"{self.total - len(self.failed)} of {self.total} runs finished."]
        lines += [f"Collapsed: {root}" for root in self.collapsed]
        for root, failures in self.failed.items():
            lines += [f"Failed: {root} ({step}): {cause}" for step, cause in failures.items()]
        if self.failed:
            lines.append("Each run's log.txt has the details. Run the sweep again to retry these.")
        return "\n".join(lines)


def default_workers() -> int:
    from distributed.system import MEMORY_LIMIT  # It knows the limits of containers.

    by_memory = MEMORY_LIMIT // BYTES_PER_WORKER
    return len(shares.visible_gpus()) or max(1, min(parallel.allowed_cores(), by_memory))


def run_here(jobs: Sequence[job.Job], workers: int | None = None) -> Generator[job.Job, None, None]:
    """With no socket and no heartbeat, no one else can give orders, and a pause is safe."""
    workers = max(1, min(len(jobs), workers or default_workers()))
    console.say(f"Workers: {workers}")
    cores, gpus = parallel.allowed_cores() // workers, shares.visible_gpus()
    waiting = collections.deque(jobs)
    running: dict[int, job.Process] = {}
    try:
        while waiting or running:
            for place in range(workers):
                if place in running and running[place].has_ended():
                    running[place].stop()
                    yield running.pop(place).job
                if place not in running and waiting:
                    environment = shares.environment(cores, gpus, place)
                    running[place] = job.Process(waiting.popleft(), environment)
            time.sleep(job.POLL_SECONDS)
    finally:
        for process in running.values():
            process.stop()


def run_points(
    points: Sequence[sweeps.Point], folder: Path, overwrite: bool, execute: Executor = run_here
) -> Outcome:
    folder.mkdir(parents=True, exist_ok=True)
    jobs = [
        job.Job(request, folder.resolve() / name, Path.cwd(), overwrite)
        for name, request in sweeps.requests(points).items()
    ]
    console.say(f"{len(jobs)} runs; each has its log in {folder}/*/log.txt")
    outcome = Outcome(len(jobs))
    bar = console.progress("Sweep", total=len(jobs), unit=" runs", delay=0, smoothing=0)
    with bar, contextlib.closing(execute(jobs)) as ended:
        for each in ended:
            outcome.add(folder / each.root.name)
            bar.set_postfix(
                failed=len(outcome.failed), collapsed=len(outcome.collapsed), refresh=False
            )
            bar.update()
    return outcome
