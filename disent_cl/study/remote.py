"""Runs jobs on the workers of an existing Dask scheduler."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import distributed

from disent_cl import console
from disent_cl.errors import ConfigError, UserError
from disent_cl.stages.failures import record_failures
from disent_cl.study import job
from disent_cl.study.shares import Hardware, Seating

ANSWER_SECONDS = 10
LOOK_SECONDS = 5
REMIND_SECONDS = 300
SETTLE_SECONDS = 5  # The workers of one batch job arrive within this time of each other.

_seating = Seating()  # Lives in the scheduler, which serves one call at a time.
_this_thread = threading.local()


class _Client(distributed.Client):
    def __exit__(self, *error: Any) -> None:
        """Closing can fail while Dask tries to reach a lost scheduler, and would hide the cause."""
        with contextlib.suppress(Exception):
            super().__exit__(*error)


def connect(
    address: str, ca_file: Path | None, cert: Path | None, key: Path | None
) -> distributed.Client:
    """TLS files that are not given come from Dask's own configuration."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    given = {"tls_ca_file": ca_file, "tls_client_cert": cert, "tls_client_key": key}
    security = distributed.Security(**{name: str(file) for name, file in given.items() if file})
    flags = "--tls_ca_file, --tls_cert and --tls_key"
    try:
        has_credentials = bool(security.get_connection_args("client")["ssl_context"])
    except OSError as error:
        raise ConfigError(f"The TLS files cannot be used: {error}. Check {flags}.") from error
    if address.startswith("tls://") and not has_credentials:
        raise ConfigError(f"{address} admits only clients with its credentials. Add {flags}.")
    if security.require_encryption and not address.startswith(("tls://", "wss://")):
        raise ConfigError(f"TLS is asked for, but {address} has none. Give a tls:// address.")
    try:
        return _Client(address, security=security, timeout=ANSWER_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler at {address} lets this client in. Check the address and any TLS "
            "files, or leave out --scheduler to run on this machine."
        ) from error


def run_jobs(client: distributed.Client, jobs: Sequence[job.Job]) -> Generator[job.Job, None, None]:
    """Yields each job when it has ended. Dask gives a lost worker's job to another."""
    ended: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()
    pending = {}
    for number, each in enumerate(jobs):
        future = client.submit(run_on_worker, each, pure=False, priority=-number)
        future.add_done_callback(ended.put)
        pending[future] = each
    watch = _Watch(client)
    while pending:
        watch.look()
        try:
            future = ended.get(timeout=LOOK_SECONDS)
        except queue.Empty:
            continue
        if future.cancelled():
            raise UserError(
                "The Dask scheduler is gone, or was restarted. Run the sweep again to resume."
            )
        each = pending.pop(future)
        if future.status == "error":
            record_failures(each.root, {"worker": f"Dask gave up: {future.exception()!r}"})
        future.release()  # Or Dask would repeat the job when its worker leaves.
        yield each


class _Watch:
    """Says how many workers there are when that changes, and keeps saying so if there are none."""

    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._said, self._said_at = "", 0.0

    def look(self) -> None:
        workers = None
        with contextlib.suppress(OSError, RuntimeError):
            workers = self._client.sync(self._client.nthreads, callback_timeout=ANSWER_SECONDS)
        if workers is None:
            news = "The scheduler does not answer. Waiting; check that it is running."
        elif not workers:
            news = "The scheduler has no workers. Waiting; start some, or check the batch queue."
        else:
            news = f"Workers: {len(workers)}"
        overdue = not workers and time.monotonic() - self._said_at > REMIND_SECONDS
        if news != self._said or overdue:
            console.say(news)
            self._said, self._said_at = news, time.monotonic()


def run_on_worker(each: job.Job) -> None:
    """The Dask task."""
    worker, client = distributed.get_worker(), distributed.get_client()
    who = worker.id, threading.get_ident(), Hardware.here()
    if not getattr(_this_thread, "seated", False):
        client.run_on_scheduler(_take_seat, *who)
        _this_thread.seated = True
        time.sleep(SETTLE_SECONDS)
    task = worker.state.tasks[worker.get_current_task()]
    with job.Process(each, client.run_on_scheduler(_take_seat, *who)) as process:
        # Dask cancels the tasks of a sweep that is interrupted, but cannot stop their threads.
        while task.state != "cancelled" and not process.has_ended():
            if worker.status in (distributed.Status.closing, distributed.Status.closed):
                raise distributed.Reschedule  # The run resumes on another worker.
            time.sleep(job.POLL_SECONDS)


def _take_seat(worker: str, thread: int, hardware: Hardware, dask_scheduler: Any) -> dict[str, str]:
    _seating.keep_only({state.server_id for state in dask_scheduler.workers.values()})
    return _seating.take(worker, thread, hardware)
