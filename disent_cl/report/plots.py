"""The report's figures."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from disent_cl.metrics.figures import square_matrix
from disent_cl.plotting import canvas, style
from disent_cl.report.analysis import Comparison

MOST_NAMED_LINES = 10
MARKERS = "osD^vP<>X*"


def _legend(figure: Figure, handles: Mapping[str, Any], columns: int) -> None:
    labels = [name if len(name) < 60 else f"{name[:57]}..." for name in handles]
    figure.legend(
        list(handles.values()), labels, loc="outside lower center", ncols=columns, frameon=False
    )


@style
def correlations(comparison: Comparison) -> Figure:
    """Each metric's rank correlation with accuracy by step, and its interval at the best step."""
    names = list(comparison.correlations)
    values = np.array([[e.value for e in row] for row in comparison.correlations.values()])
    figure = canvas(9, 1.3 + 0.3 * len(names))
    left, right = figure.subplots(1, 2, sharey=True)
    left.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if abs(value) > 0.6 else "black"
        left.text(
            column,
            row,
            f"{value:.2f}" if np.isfinite(value) else "",
            ha="center",
            va="center",
            color=colour,
        )
    left.set_xticks(range(values.shape[1]), [str(step) for step in comparison.accuracy])
    left.set_yticks(range(len(names)), [str(name) for name in names])
    left.set_xlabel("Reasoner's training step")
    for row, estimates in enumerate(comparison.correlations.values()):
        right.plot([estimates[-1].low, estimates[-1].high], [row, row], color="#57606a")
        right.plot(estimates[-1].value, row, "o", color="#0550ae")
    right.axvline(0, color="grey", linestyle=":")
    right.set_xticks([-1, -0.5, 0, 0.5, 1])
    right.set(xlim=(-1.03, 1.03), xlabel="At the best step, with its 95% bootstrap interval")
    figure.suptitle(
        f"Rank correlation with accuracy. {comparison.title}; n = {len(comparison.encoders)}"
    )
    return figure


@style
def scatter(comparison: Comparison) -> Figure:
    metrics, names = comparison.metrics, comparison.encoders["name"]
    names = names if names.nunique() <= len(MARKERS) else comparison.encoders.family
    columns = min(4, metrics.shape[1])
    rows = -(-metrics.shape[1] // columns)
    figure = canvas(9, 0.7 + 2 * rows)
    handles = {}
    for index, (metric, values) in enumerate(metrics.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        for marker, name in zip(MARKERS, sorted(set(names)), strict=False):
            chosen = names == name
            (handles[name],) = axes.plot(
                values[chosen], comparison.accuracy["best"][chosen], marker, markersize=4, alpha=0.8
            )
        axes.set(xlabel=metric, ylabel="Test accuracy" if index % columns == 0 else None)
        axes.locator_params(nbins=4)
    _legend(figure, handles, 5)
    return figure


def among_metrics(comparison: Comparison) -> Figure:
    matrix = comparison.metrics.corr("spearman", min_periods=3)
    return square_matrix(matrix.to_numpy(), list(matrix.columns), "Spearman correlation", low=-1)


@style
def curves(lines: pd.DataFrame, ylabel: str, chance: float | None = None) -> Figure:
    """One line per row of [names, steps]."""
    figure = canvas(7, 3 + 0.2 * len(lines))
    axes, handles = figure.subplots(), {}
    for name, line in lines.sort_index(axis=1).iterrows():
        (handles[str(name)],) = axes.plot(
            line.dropna(), linewidth=1.2, marker="." if line.count() < 25 else None
        )
    if chance:
        handles["chance"] = axes.axhline(chance, color="grey", linestyle=":")
    axes.set(xlabel="Training steps", ylabel=ylabel)
    _legend(figure, handles, 1 if max(map(len, handles)) > 40 else 2)
    return figure


def mean_curves(points: list[dict[int, float]], encoders: pd.DataFrame) -> pd.DataFrame:
    """Averages over seeds, and over more where there would be too many lines to name."""
    fitting = (key for key in ("model", "name") if encoders[key].nunique() <= MOST_NAMED_LINES)
    return pd.DataFrame(points).groupby(encoders[next(fitting, "family")].to_numpy()).mean()


def training_losses(folder: Path) -> dict[int, float]:
    try:
        rows = json.loads((folder / "curves.json").read_bytes())["rows"]
    except (FileNotFoundError, ValueError):  # Stock dlib keeps none; a damaged curve is not drawn.
        return {}
    return {row["step"]: row["loss"] for row in rows[:: 1 + len(rows) // 300]}
