"""The numbers that stand for each metric, and how they are shown."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from disent_cl.metrics.catalog import METRICS
from disent_cl.metrics.metric import Headline

NO_SCORES = ("elapsed_time", "held_out")


def declared() -> list[Headline]:
    return [line for metric in METRICS.values() for line in metric.headlines]


def all_of(gin_name: str, scores: Mapping[str, Any]) -> list[Headline]:
    """For a metric that declares none, the first number that it gives."""
    lines = [line for m in METRICS.values() if m.gin_name == gin_name for line in m.headlines]
    found = [line._replace(key=key) for line in lines if (key := _find_key(line.key, scores))]
    numbers = (k for k, v in scores.items() if isinstance(v, Real) and k not in NO_SCORES)
    return found or [Headline(f"{gin_name} {key}", key) for key in numbers][:1]


def _find_key(key: str, scores: Mapping[str, Any]) -> str | None:
    """The downstream task begins its keys with a number of samples. The largest counts."""
    if key in scores:
        return key
    sized = (re.fullmatch(rf"(\d+):{re.escape(key)}", other) for other in scores)
    sizes = [int(match[1]) for match in sized if match]
    return f"{max(sizes)}:{key}" if sizes else None


def cells(scores: Mapping[str, Any], key: str) -> list[str]:
    """The score, its 95% interval and its chance level; empty where there is none."""
    if "not_computed" in scores:
        return ["n/a", "", ""]
    low, high, chance = (scores.get(f"{key}_{suffix}") for suffix in ("low", "high", "chance"))
    interval = "" if low is None else f"{low:.3f} to {high:.3f}"
    return [f"{scores[key]:.3f}", interval, "" if chance is None else f"{chance:.3f}"]


def summarize(gin_name: str, scores: Mapping[str, Any]) -> list[str]:
    lines = []
    for headline in all_of(gin_name, scores):
        value, interval, chance = cells(scores, headline.key)
        notes = [f"95% interval {interval}"] * bool(interval) + [f"chance {chance}"] * bool(chance)
        if "not_computed" in scores:
            value = f"not computed, since {scores['not_computed']}"
        lines.append(f"{headline.label}: {value}" + (f" ({', '.join(notes)})" if notes else ""))
    return lines


def text_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
