"""Score codes against factors, from array files or tables."""

import json
import math
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from disent_cl import console
from disent_cl.cli import score_inputs


def add_flags(parser: ArgumentParser) -> None:
    score_inputs.add_flags(parser)
    parser.add_argument(
        "--metrics", default="mig,med", help="names with commas between, or all (default: mig,med)"
    )
    parser.add_argument("--json", action="store_true", help="print every key as JSON")
    parser.add_argument(
        "--seed", type=int, default=0, help="for the split into training and test samples"
    )
    parser.add_argument(
        "--resamples", type=int, help="the effort for intervals and chance; 0 turns them off"
    )
    parser.add_argument("--num_train", type=int, help="the most rows to fit on (default: 10000)")
    parser.add_argument("--num_test", type=int, help="the most rows to test on (default: 5000)")
    parser.add_argument(
        "--protocol", default="held_out", help="held_out (the default) or published"
    )
    parser.add_argument(
        "--pictures", type=Path, metavar="FOLDER", help="save the heat map and the other pictures"
    )


def main(flags: Namespace) -> None:
    from disent_cl.metrics import headlines
    from disent_cl.stages import score

    metrics = score.choose_metrics(flags.metrics)
    names = ("seed", "resamples", "num_train", "num_test", "protocol")
    options = {name: getattr(flags, name) for name in names}
    score.check_options(**options)
    result = score.score(
        *score_inputs.read(flags), flags.metrics, pictures=flags.pictures, **options
    )
    console.say("\n".join(result.notes))
    rows = [["Metric", "Score", "95% interval", "Chance"]]
    for metric in metrics:
        scores = result[metric.name]
        if "not_computed" in scores:
            console.say(f"{metric.name} is not computed, since {scores['not_computed']}.")
        for line in headlines.all_of(metric.gin_name, scores):
            rows.append([line.label, *headlines.cells(scores, line.key)])
    print(_as_json(result) if flags.json else headlines.text_table(rows))


def _as_json(result: dict[str, dict[str, Any]]) -> str:
    """JSON has no NaN."""
    valid = {
        name: {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in scores.items()}
        for name, scores in result.items()
    }
    return json.dumps(valid, indent=1)
