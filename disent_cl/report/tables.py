"""The tables of scores, and how any table spells its numbers and names its protocols."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from disent_cl.metrics import headlines
from disent_cl.report.results import Results
from disent_cl.report.statistics import Estimate

PUZZLE_CHANCE = 1 / 6
MOST_REASONS = 5
COLUMN = ["column", "representation"]


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def spell(estimate: Estimate, digits: int = 2) -> str:
    if np.isnan(estimate.value):
        return "n/a"
    if np.isnan(estimate.low):
        return f"{estimate.value:.{digits}f}"
    return f"{estimate.value:.{digits}f} [{estimate.low:.{digits}f}, {estimate.high:.{digits}f}]"


def in_order(metrics: Iterable[str]) -> list[str]:
    order = [headline.label for headline in headlines.declared()]
    return sorted(set(metrics), key=lambda m: (order.index(m) if m in order else len(order), m))


def joined(first: pd.Series, separator: str, second: pd.Series, end: str = "") -> pd.Series:
    """`first`, followed by `second` in the rows that have one."""
    parts = zip(first, second, strict=True)
    texts = [f"{a}{separator}{b}{end}" if a and b else a or b for a, b in parts]
    return pd.Series(texts, first.index, dtype=str)


def with_protocol(scores: pd.DataFrame) -> pd.Series:
    """Each score's metric, and its protocol where that metric was computed under both."""
    both = scores.groupby("metric").protocol.transform("nunique") > 1
    return joined(scores.metric, ", ", scores.protocol.str.replace("_", "-").where(both, ""))


def protocol_note(scores: pd.DataFrame) -> str:
    used = scores[scores.protocol != ""].groupby("protocol").metric
    lists = {str(name).replace("_", "-"): ", ".join(in_order(some)) for name, some in used}
    if len(lists) == 1:
        return f"Protocol: {next(iter(lists))}."
    return " ".join(f"The {name} protocol: {metrics}." for name, metrics in lists.items())


def score_tables(results: Results) -> Iterator[Table]:
    """Per data set: each model's mean and deviation over its seeds."""
    accuracy = results.reasoning.rename(columns={"reasoner": "metric", "test": "value"})
    accuracy = accuracy.assign(chance=PUZZLE_CHANCE, samples="")
    parts = [part for part in (results.scores, accuracy) if len(part)]
    if not parts:
        return
    scores = pd.concat(parts, ignore_index=True).reindex(columns=results.scores.columns)
    scores = scores.astype(dict.fromkeys(["value", "low", "high", "chance", "published"], float))
    scores = scores.join(results.encoders[["model", "trained_on", "collapsed"]], on="encoder")
    elsewhere = scores.trained_on.where(scores.trained_on != scores.dataset, "")
    variant = joined(scores.codes_variant, ", ", scores.step_variant)
    scores["model"] = joined(joined(scores.model, ", trained on ", elsewhere), "; ", variant)
    for dataset, some in scores.groupby("dataset"):
        yield _score_table(str(dataset), some.assign(column=with_protocol(some)))


def _score_table(dataset: str, scores: pd.DataFrame) -> Table:
    rank = {metric: place for place, metric in enumerate(in_order(scores.metric))}
    ordered = scores.assign(place=scores.metric.map(rank)).sort_values(["place", *COLUMN])
    columns = list(ordered[COLUMN].drop_duplicates().itertuples(index=False, name=None))
    rows = []
    for model, runs in scores.groupby("model"):
        cells = {key: _cell(group) for key, group in runs.groupby(COLUMN)}
        collapsed = runs.drop_duplicates("encoder").collapsed
        count = f"{len(collapsed)}" + (f" ({collapsed.sum()} collapsed)" if collapsed.any() else "")
        rows.append([str(model), count, *(cells.get(column, "") for column in columns)])
        for name, some in runs.groupby("published_for"):
            rows.append(_reference_row(f"{name}, published", some, "published", columns))
    if scores.chance.notna().any():
        rows.append(_reference_row("chance", scores, "chance", columns))
    header = [name if codes in ("mean", "") else f"{name} ({codes})" for name, codes in columns]
    return Table(f"Scores on {dataset}", ["Model", "Runs", *header], rows, _note(scores))


def _reference_row(label: str, scores: pd.DataFrame, field: str, columns: list[Any]) -> list[str]:
    values = scores.groupby(COLUMN)[field].mean().dropna().to_dict()
    return [label, "", *(f"{values[c]:.3f}" if c in values else "" for c in columns)]


def _cell(group: pd.DataFrame) -> str:
    if len(group) == 1:
        return spell(Estimate(group.value.iloc[0], group.low.iloc[0], group.high.iloc[0], 1), 3)
    values = group.value
    if group.encoder.duplicated().any():
        values = values.groupby(group.encoder.to_numpy()).mean()
    if not (known := values.count()):
        return "n/a"
    deviation = f" ± {values.std():.3f}" if known > 1 else ""
    missing = f" ({known} of {len(values)})" if known < len(values) else ""
    return f"{values.mean():.3f}{deviation}{missing}"


def _note(scores: pd.DataFrame) -> str:
    parts = [
        "Mean ± deviation over runs; for a single run, [95% interval] over the sampled images.",
        protocol_note(scores),
    ]
    if any(0 < int(n) < 10_000 for n in set(scores.samples) if n.isdigit()):
        parts.append("Some metrics were set to fewer than dlib's 10,000 training samples.")
    if any(scores.notes):
        parts.append("The report has the metrics' notes on the images that they used.")
    missing = scores[scores.not_computed != ""].drop_duplicates(["column", "not_computed"])
    for score in missing[:MOST_REASONS].itertuples():
        reason = str(score.not_computed).rstrip(".")
        parts.append(f"{score.column} of {score.model} was not computed: {reason}.")
    if len(missing) > MOST_REASONS:
        parts.append("The CSV file has the other reasons.")
    return " ".join(filter(None, parts))
