"""Train, score and compare disentangled representations.

Run `disent_cl COMMAND --help` for a command's flags. dlib's own commands (dlib_train,
dlib_postprocess, dlib_evaluate, dlib_reason, ...) work beside these.
"""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from disent_cl import console, headlines
from disent_cl.errors import ConfigError
from disent_cl.host import commands

Flags = argparse.Namespace


def run(flags: Flags) -> None:
    """Take one gin file through all stages, print the scores and write the report."""
    from disent_cl.study import pipeline, report

    folder = pipeline.run_all(
        flags.gin_config, flags.gin_bindings, flags.output_dir, flags.overwrite
    )
    print(report.write(folder))


def sweep(flags: Flags) -> None:
    """Run a whole study on Dask, and write its report."""
    from disent_cl.study import cluster, report, sweeps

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
        print(report.write(flags.output_dir))
    print(outcome.summary())
    if outcome.failed:
        sys.exit(1)


def report(flags: Flags) -> None:
    """Write report.html, results.csv and tables.tex for a run or a study."""
    from disent_cl.study import report

    print(report.write(flags.folder))


def score(flags: Flags) -> None:
    """Score codes against factors, from .npy, .npz, HDF5, CSV or .xlsx files."""
    from disent_cl import scoring
    from disent_cl.data.score_files import read_pair

    scoring.metric_names(flags.metrics)
    codes, factors, names = read_pair(flags.codes, flags.factors)
    options = {"seed": flags.seed, "resamples": flags.resamples, "pictures": flags.pictures}
    result = scoring.score(codes, factors, flags.metrics, factor_names=names, **options)
    console.say("\n".join(result.notes))
    if flags.json:
        print(json.dumps(result, indent=1))
        return
    rows = [["Metric", "Score", "95% interval", "Chance"]]
    for name, scores in result.items():
        headline = headlines.HEADLINES[scoring.METRICS[name][0]]
        rows.append([headline.label, *headlines.cells(scores, headline.key)])
    print(headlines.text_table(rows))


def encode(flags: Flags) -> None:
    """Write the codes of a folder of images, one image, or an array file of images."""
    from disent_cl.stages.encode import encode_images

    encode_images(flags.model_dir, flags.images, flags.output, flags.overwrite)


def data(flags: Flags) -> None:
    """Fetch a data set if it is missing, and prepare it for use."""
    from disent_cl.data import catalog

    dataset = catalog.prepare(flags.name, flags.mirror)
    print(catalog.describe(dataset))
    print(catalog.contents(dataset))


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(prog="disent_cl", description=__doc__)
    choices = main.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Callable[[Flags], None]) -> Callable[..., object]:
        sub = choices.add_parser(
            function.__name__, help=function.__doc__, description=function.__doc__
        )
        sub.set_defaults(function=function)
        return sub.add_argument

    for function in run, sweep:
        flag = command(function)
        flag("--gin_config", action="append", required=True, help="a gin file; may be repeated")
        flag("--gin_bindings", action="append", default=[], help="a gin binding; may be repeated")
        flag("--output_dir", type=Path, help="where the results go")
        flag("--overwrite", action="store_true", help="redo the stages whose config changed")
    flag("--scheduler", metavar="ADDRESS", help="an existing Dask scheduler")
    flag(
        "--workers", type=int, help="local workers (default: one per GPU, else by cores and memory)"
    )
    flag("--dry_run", action="store_true", help="check every config and list the runs")

    command(report)("folder", type=Path, help="a run, a study, or stock dlib's results")

    flag = command(score)
    flag("--codes", type=Path, required=True, help="[samples, codes]")
    flag("--factors", type=Path, required=True, help="[samples, factors]; numbers or text")
    flag(
        "--metrics", default="mig,med", help="names with commas between, or all (default: mig,med)"
    )
    flag("--json", action="store_true", help="print every key as JSON")
    flag("--seed", type=int, default=0, help="for the split into training and test samples")
    flag("--resamples", type=int, help="the size of the bootstrap; 0 turns it off")
    flag("--pictures", type=Path, metavar="FOLDER", help="save the heat map and the other pictures")

    flag = command(encode)
    flag("--model_dir", "--input_dir", type=Path, required=True, help="a model or a representation")
    flag("--images", type=Path, required=True, help="a folder, an image, or an array file")
    flag(
        "--output",
        type=Path,
        default=Path("codes.npz"),
        help=".npz (default: codes.npz), .npy or .csv",
    )
    flag("--overwrite", action="store_true", help="replace the output file")

    flag = command(data)
    flag("name", help="such as shapes3d, or path:FOLDER_OR_FILE")
    flag("--mirror", metavar="URL", help="fetch the official files, by name, from here")
    return main


def main(arguments: Sequence[str] | None = None) -> None:
    sys.excepthook = commands.report_error
    flags = parser().parse_args(arguments)
    flags.function(flags)
