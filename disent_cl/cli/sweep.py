"""Run a whole study, on this machine or on a Dask cluster, and write its report."""

import contextlib
import functools
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from disent_cl.cli import run
from disent_cl.errors import ConfigError


def add_flags(parser: ArgumentParser) -> None:
    run.add_flags(parser)
    parser.add_argument(
        "--workers", type=int, help="local workers (default: one per GPU, else by cores and memory)"
    )
    parser.add_argument(
        "--dry_run", action="store_true", help="check every config and list the runs"
    )
    dask = parser.add_argument_group("on a cluster", "The TLS files default to Dask's settings.")
    dask.add_argument("--scheduler", metavar="ADDRESS", help="an existing Dask scheduler")
    dask.add_argument("--tls_ca_file", type=Path, metavar="FILE", help="the cluster's authority")
    dask.add_argument("--tls_cert", type=Path, metavar="FILE", help="this client's certificate")
    dask.add_argument("--tls_key", type=Path, metavar="FILE", help="this client's private key")


def main(flags: Namespace) -> None:
    from disent_cl.report import page
    from disent_cl.study import cluster, sweeps

    tls_files = flags.tls_ca_file, flags.tls_cert, flags.tls_key
    if flags.workers is not None and (flags.workers < 1 or flags.scheduler):
        raise ConfigError(
            "--workers takes a positive number, and only without --scheduler. Correct it."
        )
    if any(tls_files) and not flags.scheduler:
        raise ConfigError("The TLS files are for a cluster. Add --scheduler, or leave them out.")
    points = sweeps.read_points(flags.gin_config, flags.gin_bindings)
    sweeps.check_points(points)
    if flags.dry_run:
        sweeps.place(points, flags.output_dir)
        print(sweeps.listing(points, flags.output_dir))
        return
    if flags.output_dir is None:
        raise ConfigError("There is no folder to write to. Add --output_dir.")
    with contextlib.ExitStack() as stack:
        execute = functools.partial(cluster.run_here, workers=flags.workers)
        if flags.scheduler:
            from disent_cl.study import remote

            client = stack.enter_context(remote.connect(flags.scheduler, *tls_files))
            execute = functools.partial(remote.run_jobs, client)
        sweeps.check_data(points, missing_ok=bool(flags.scheduler))
        sweeps.place(points, flags.output_dir)
        outcome = cluster.run_points(points, flags.output_dir, flags.overwrite, execute)
    if len(outcome.failed) < outcome.total:
        print(page.write(flags.output_dir))
    print(outcome.summary())
    if outcome.failed:
        sys.exit(1)
