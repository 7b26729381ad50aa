"""Sweeps on this machine, and on Dask clusters on the loopback address."""

import contextlib
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

import dask
import distributed
import numpy as np
import psutil
import pytest
from conftest import TINY_BYOL, results, script

from disent_cl import cli
from disent_cl.errors import UserError
from disent_cl.study import job, remote, shares

LOOPBACK = {
    "host": "127.0.0.1",
    "threads_per_worker": 1,
    "dashboard_address": None,
    "worker_dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture
def sweep(sprites):
    """Writes a tiny sweep, and gives the arguments that run it, but for the folder."""

    def write(*lines):
        base = ["sweep.base = 'byol.gin'", f"dataset.name = {sprites!r}", "mig.num_train = 300"]
        base += ["run.evaluations = {'mean': ['mig']}", *TINY_BYOL]
        Path("sweep.gin").write_text("\n".join([*base, *lines]))
        return ["sweep", "--gin_config", "sweep.gin", "--output_dir"]

    return write


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextlib.contextmanager
def started(*arguments):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([script("disent_cl"), *arguments], start_new_session=True, **options) as run:
        try:
            yield run
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)


@pytest.mark.long
def test_failures_and_collapses_are_recorded_and_two_sweeps_share_a_folder(sweep):
    line = sweep(
        "sweep.cases = [{}, {'optimization.learning_rate': 1e30}, {'backbone.norm': 'instance'}]"
    )
    line += ["out", "--workers", "1"]
    with started(*line) as first, started(*line) as second:
        for run in first, second:
            printed, errors = run.communicate()
            assert run.returncode == 1 and "2 of 3 runs finished" in printed, errors
            (collapsed,) = re.findall(r"Collapsed: (\S+)", printed)
            assert results(f"{collapsed}/model", "train")["collapsed"]
            assert re.search(r"Failed: out/\S+ \(model\): .*diverged", printed)
    logs = [log.read_text() for log in Path("out").glob("*/log.txt")]
    assert sorted(log.count("Saved the model") for log in logs) == [0, 1, 1]
    assert "collapsed; its scores mean little" in Path("out/report.html").read_text()


@pytest.mark.long
def test_a_local_sweep_has_no_socket_stops_whole_and_survives_a_pause(sweep):
    line = [*sweep(), "out"]
    with started(*line) as run:
        wait_until(lambda: list(Path("out").glob("*/log.txt")) and run.children())
        children = run.children()
        run.send_signal(signal.SIGINT)
        assert "Interrupted" in run.communicate()[1]
        assert not any(child.is_running() for child in children)
    with started(*line) as run:
        wait_until(lambda: list(Path("out").glob("*/model.partial")))
        os.killpg(run.pid, signal.SIGSTOP)
        family = [run, *run.children(recursive=True)]
        assert len(family) > 1 and not any(process.net_connections("all") for process in family)
        time.sleep(1)
        os.killpg(run.pid, signal.SIGCONT)
        assert "1 of 1 runs finished" in run.communicate()[0]


@pytest.mark.slow
def test_a_sweep_with_a_killed_worker_ends_like_an_unbroken_one(sweep):
    line = sweep(
        "sweep.seeds = [0, 1]", "model.training_steps = 150", "model.checkpoint_seconds = 0"
    )
    security = distributed.Security.temporary()
    options = {"security": security, "protocol": "tls://", **LOOPBACK}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        flags = ["--scheduler", cluster.scheduler_address, *tls_flags(security)]
        with started(*line, "broken", *flags) as run:
            wait_until(lambda: len(list(Path("broken").glob("*/model.partial/stage.json"))) == 2)
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
            assert "2 of 2 runs finished" in run.communicate()[0]
    cli.main([*line, "whole", "--workers", "2"])
    assert sum("Resuming" in log.read_text() for log in Path("broken").glob("*/log.txt")) == 1
    for name in (log.parent.name for log in Path("whole").glob("*/log.txt")):
        for folder, stage, key in (
            ("model", "train", "loss"),
            ("metrics/mean/mig", "evaluation", "discrete_mig"),
        ):
            broken, whole = (results(f"{s}/{name}/{folder}", stage) for s in ("broken", "whole"))
            assert broken[key] == whole[key]


def tls_files(security, name="dask"):
    cert, key = Path(f"{name}.crt").absolute(), Path(f"{name}.key").absolute()
    cert.write_text(security.tls_client_cert)
    key.write_text(security.tls_client_key)
    return cert, cert, key


def tls_flags(security):
    return [
        f"--tls_{n}={f}"
        for n, f in zip(["ca_file", "cert", "key"], tls_files(security), strict=True)
    ]


@pytest.fixture
def empty_cluster(monkeypatch):
    """A TLS cluster in this process, with no workers yet."""
    for name, seconds in ("ANSWER", 3), ("LOOK", 0.05), ("SETTLE", 1):
        monkeypatch.setattr(remote, f"{name}_SECONDS", seconds)
    options = {"security": distributed.Security.temporary(), "protocol": "tls://", **LOOPBACK}
    with distributed.LocalCluster(n_workers=0, processes=False, **options) as cluster:
        yield cluster


def test_a_client_without_the_credentials_gets_one_line(empty_cluster):
    address, ours = empty_cluster.scheduler_address, tls_files(empty_cluster.security)
    others = tls_files(distributed.Security.temporary(), "other")
    for where, files, message in (
        (address, (None, None, None), "admits only clients with its credentials"),
        (address, others, "lets this client in"),
        (address, (ours[0], *others[1:]), "lets this client in"),
        (address.replace("tls", "tcp"), (None, None, None), "lets this client in"),
        (address.replace("tls", "tcp"), ours, "Give a tls:// address"),
        (address, (*ours[:2], Path("absent.key")), "cannot be used"),
    ):
        with pytest.raises(UserError, match=message):
            remote.connect(where, *files)
    keys = (f"distributed.comm.tls.{key}" for key in ("ca-file", "client.cert", "client.key"))
    with dask.config.set(dict(zip(keys, map(str, ours), strict=True))):
        remote.connect(address, None, None, None).close()


class Recorder(contextlib.AbstractContextManager):
    """Stands in for a job's process, and ends when three have started."""

    environments = None
    stopped = 0

    def __init__(self, each, environment):
        self.environments.append(environment)

    def has_ended(self):
        return len(self.environments) == 3

    def __exit__(self, *_):
        Recorder.stopped += 1


def test_a_sweep_says_that_it_waits_and_late_workers_divide_the_gpus(
    empty_cluster, monkeypatch, capsys
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")
    monkeypatch.setattr(job, "Process", Recorder)
    monkeypatch.setattr(Recorder, "environments", given := [])
    jobs = [job.Job({}, Path(name), Path(), False) for name in "abc"]

    def grow():
        wait_until(lambda: "no workers" in capsys.readouterr().err)
        empty_cluster.scale(2)
        wait_until(lambda: len(given) == 2)
        empty_cluster.scale(3)

    threading.Thread(target=grow, daemon=True).start()
    files = tls_files(empty_cluster.security)
    with remote.connect(empty_cluster.scheduler_address, *files) as client:
        assert sorted(str(each.root) for each in remote.run_jobs(client, jobs)) == ["a", "b", "c"]
    assert sorted(environment["CUDA_VISIBLE_DEVICES"] for environment in given) == ["4", "5", "7"]


def test_the_runs_of_a_sweep_that_has_left_are_stopped(empty_cluster, monkeypatch):
    monkeypatch.setattr(job, "Process", Recorder)
    monkeypatch.setattr(Recorder, "environments", given := [])
    monkeypatch.setattr(Recorder, "stopped", 0)
    empty_cluster.scale(1)
    files = tls_files(empty_cluster.security)
    with remote.connect(empty_cluster.scheduler_address, *files) as client:
        future = client.submit(remote.run_on_worker, None)
        wait_until(lambda: given)
        assert not future.done() and not Recorder.stopped
    wait_until(lambda: Recorder.stopped, seconds=20)


def test_a_lost_scheduler_ends_the_sweep_with_one_line(empty_cluster):
    files = tls_files(empty_cluster.security)
    with remote.connect(empty_cluster.scheduler_address, *files) as client:
        closing = threading.Timer(0.5, empty_cluster.close)
        closing.start()
        with pytest.raises(UserError, match="scheduler is gone"):
            list(remote.run_jobs(client, [job.Job({}, Path("a"), Path(), False)]))
        closing.join()


@pytest.mark.parametrize(
    "workers, expected",
    [
        # Two in one batch job; one with the same numbers on another host.
        ([("a", "1", range(16), 16)] * 2 + [("b", "1", range(16), 16)], ["8 0", "8 1", "16 0"]),
        # Two batch jobs on one host, each with cores and GPUs of its own.
        ([("a", "1", range(8), 8), ("a", "2", range(8, 16), 8)], ["8 0", "8 0"]),
        # Two tasks of one batch job, which have cores of their own and share its GPUs.
        ([("a", "1", range(8), 16), ("a", "1", range(8, 16), 16)], ["8 0", "8 1"]),
        # A batch job that is not confined to its cores.
        ([("a", "1", range(64), 8)] * 2, ["4 0", "4 1"]),
    ],
)
def test_workers_divide_what_they_share(workers, expected):
    seating, found = shares.Seating(), {}
    for name, (host, batch_job, cores, granted) in [*enumerate(workers)] * 2:
        hardware = shares.Hardware(host, batch_job, frozenset(cores), ("0", "1"), granted)
        found[name] = "{OMP_NUM_THREADS} {CUDA_VISIBLE_DEVICES}".format(
            **seating.take(str(name), 0, hardware)
        )
    assert list(found.values()) == expected


def test_no_gpu_is_taken_twice_as_workers_come_and_go():
    rng, seating, alive = np.random.default_rng(0), shares.Seating(), {}
    hardware = shares.Hardware("a", "1", frozenset(range(32)), tuple("0123"), 32)
    for number in range(200):
        if len(alive) == 4 or (alive and rng.random() < 0.4):
            del alive[rng.choice(list(alive))]
            seating.keep_only(alive)
        else:
            alive[str(number)] = seating.take(str(number), 0, hardware)["CUDA_VISIBLE_DEVICES"]
        now = {name: seating.take(name, 0, hardware) for name in alive}
        assert {name: given["CUDA_VISIBLE_DEVICES"] for name, given in now.items()} == alive
        assert len(set(alive.values())) == len(alive)
        assert sum(int(given["OMP_NUM_THREADS"]) for given in now.values()) <= 32
