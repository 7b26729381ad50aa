"""Run a whole study on Dask, and write its report."""

import sys
from argparse import ArgumentParser, Namespace

from disent_cl.cli import run
from disent_cl.errors import ConfigError


def add_flags(parser: ArgumentParser) -> None:
    run.add_flags(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="an existing Dask scheduler")
    parser.add_argument(
        "--workers", type=int, help="local workers (default: one per GPU, else by cores and memory)"
    )
    parser.add_argument(
        "--dry_run", action="store_true", help="check every config and list the runs"
    )


def main(flags: Namespace) -> None:
    from disent_cl.report import page
    from disent_cl.study import cluster, sweeps

    points = sweeps.read_points(flags.gin_config, flags.gin_bindings)
    sweeps.check_points(points)
    if flags.dry_run:
        print(sweeps.listing(points, flags.output_dir))
        return
    if flags.output_dir is None:
        raise ConfigError("There is no folder to write to. Add --output_dir.")
    outcome = cluster.run_points(
        points, flags.output_dir, flags.scheduler, flags.workers, flags.overwrite
    )
    if len(outcome.failed) < len(points):
        print(page.write(flags.output_dir))
    print(outcome.summary())
    if outcome.failed:
        sys.exit(1)
