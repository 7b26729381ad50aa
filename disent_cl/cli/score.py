"""Score codes against factors, from .npy, .npz, HDF5, CSV or .xlsx files."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from disent_cl import console
from disent_cl.cli import score_inputs
from disent_cl.metrics import headlines


def add_flags(parser: ArgumentParser) -> None:
    score_inputs.add_flags(parser)
    parser.add_argument(
        "--metrics", default="mig,med", help="names with commas between, or all (default: mig,med)"
    )
    parser.add_argument("--json", action="store_true", help="print every key as JSON")
    parser.add_argument(
        "--seed", type=int, default=0, help="for the split into training and test samples"
    )
    parser.add_argument("--resamples", type=int, help="the size of the bootstrap; 0 turns it off")
    parser.add_argument(
        "--pictures", type=Path, metavar="FOLDER", help="save the heat map and the other pictures"
    )


def main(flags: Namespace) -> None:
    from disent_cl.metrics import scoring

    scoring.metric_names(flags.metrics)
    codes, factors = score_inputs.read(flags)
    options = {"seed": flags.seed, "resamples": flags.resamples, "pictures": flags.pictures}
    result = scoring.score(codes, factors, flags.metrics, **options)
    console.say("\n".join(result.notes))
    if flags.json:
        print(json.dumps(result, indent=1))
        return
    rows = [["Metric", "Score", "95% interval", "Chance"]]
    for name, scores in result.items():
        headline = headlines.HEADLINES[scoring.METRICS[name][0]]
        rows.append([headline.label, *headlines.cells(scores, headline.key)])
    print(headlines.text_table(rows))
