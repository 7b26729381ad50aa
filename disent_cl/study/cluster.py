"""Runs a sweep's points on Dask."""

import collections
import contextlib
import json
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import distributed

from disent_cl import console, parallel
from disent_cl.errors import ConfigError, UserError
from disent_cl.study import job
from disent_cl.study.sweeps import Point

BYTES_PER_WORKER = 4 * 2**30
LOOPBACK = "127.0.0.1"


@dataclass
class Outcome:
    total: int
    failed: dict[Path, dict[str, str]] = field(default_factory=dict)
    collapsed: list[Path] = field(default_factory=list)

    def summary(self) -> str:
        lines = [f"{self.total - len(self.failed)} of {self.total} runs finished."]
        lines += [f"Collapsed: {root}" for root in self.collapsed]
        for root, failures in self.failed.items():
            lines += [f"Failed: {root} ({step}): {cause}" for step, cause in failures.items()]
        if self.failed:
            lines.append("Each run's log.txt has the details. Run the sweep again to retry these.")
        return "\n".join(lines)


def default_workers() -> int:
    by_memory = distributed.system.MEMORY_LIMIT // BYTES_PER_WORKER
    return len(job.visible_gpus()) or max(1, min(parallel.allowed_cores(), by_memory))


@contextlib.contextmanager
def _client(scheduler: str | None, workers: int) -> Iterator[distributed.Client]:
    logging.getLogger("distributed").setLevel(logging.ERROR)
    with contextlib.ExitStack() as stack:
        address = scheduler
        if scheduler is None:
            # The workers only wait for their subprocesses, so they can live in this one.
            local = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=False,
                protocol="tcp://",
                host=LOOPBACK,
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
                worker_dashboard_address=f"{LOOPBACK}:0",
                memory_limit=0,
                silence_logs=logging.ERROR,
            )
            address = stack.enter_context(local)
        try:
            client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(
                f"No Dask scheduler answers at {scheduler}. Check the address, or leave out "
                "--scheduler to run on this machine."
            ) from error
        yield stack.enter_context(client)


def _shares(client: distributed.Client) -> dict[str, job.Share]:
    """Fixed at the start, so that a run has the same threads before and after a worker's death."""
    by_host: dict[str, list[str]] = collections.defaultdict(list)
    for worker in client.scheduler_info(n_workers=-1)["workers"].values():
        by_host[worker["host"]] += [str(worker["name"])] * worker["nthreads"]
    return {
        name: (sorted(names).index(name), len(names))
        for names in by_host.values()
        for name in names
    }


def run_points(
    points: Sequence[Point],
    folder: Path,
    scheduler: str | None,
    workers: int | None,
    overwrite: bool,
) -> Outcome:
    if workers is not None and (workers < 1 or scheduler):
        raise ConfigError(
            "--workers takes a positive number, and only without --scheduler. Correct it."
        )
    folder.mkdir(parents=True, exist_ok=True)
    outcome = Outcome(len(points))
    with _client(scheduler, min(len(points), workers or default_workers())) as client:
        shares, roots = _shares(client), {}
        console.say(
            f"{len(points)} runs on {len(shares)} workers; each has its log in {folder}/*/log.txt"
        )
        for number, point in enumerate(points):
            request = {"files": point.files, "bindings": point.bindings, "overwrite": overwrite}
            request |= {
                "root": str(folder.resolve() / point.name),
                "cwd": os.getcwd(),
                "remote": bool(scheduler),
            }
            roots[client.submit(job.launch, request, shares, pure=False, priority=-number)] = (
                folder / point.name
            )
        with console.progress(
            "Sweep", total=len(points), unit=" runs", delay=0, smoothing=0
        ) as bar:
            for future in distributed.as_completed(roots, loop=client.loop):
                root = roots[future]
                if future.status != "finished":
                    job.record_failures(root, {"worker": f"Dask gave up: {future.exception()!r}"})
                if failures := job.read_failures(root):
                    outcome.failed[root] = failures
                trained = root / "model/results/json/train_results.json"
                if trained.exists() and json.loads(trained.read_text()).get("collapsed"):
                    outcome.collapsed.append(root)
                bar.set_postfix(
                    failed=len(outcome.failed), collapsed=len(outcome.collapsed), refresh=False
                )
                bar.update()
    return outcome
