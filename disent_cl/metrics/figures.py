"""The disentangling paper's pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from disent_cl.metrics import information, scaling
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import Samples
from disent_cl.plotting import canvas, style

MOST_TRAVERSED = 8
COMPONENTS = 10


@style
def heat_map(matrix: np.ndarray, names: Sequence[str]) -> Figure:
    """Mutual information [codes, factors], with the codes grouped by their largest factor."""
    owners = matrix.argmax(axis=1)
    order = np.lexsort([-matrix.max(axis=1), owners])
    figure = canvas(8, 1.2 + 0.3 * len(names))
    axes = figure.subplots()
    image = axes.imshow(matrix[order].T, aspect="auto", interpolation="nearest", vmin=0)
    for border in np.flatnonzero(np.diff(owners[order])):
        axes.axvline(border + 0.5, color="white", linewidth=0.8)
    axes.set_yticks(range(len(names)), names)
    if len(order) <= 32:
        axes.set_xticks(range(len(order)), order)
    axes.set_xlabel(f"{len(order)} codes, grouped by the factor that they say most about")
    figure.colorbar(image, label="Mutual information (nats)")
    return figure


@style
def square_matrix(matrix: np.ndarray, names: Sequence[str], label: str, low: float = 0) -> Figure:
    side = 2.6 + 0.42 * min(len(names), 16)
    figure = canvas(side + 0.9, side, "compressed")  # Plain constraints clip a square's labels.
    axes = figure.subplots()
    image = axes.imshow(matrix, vmin=low, vmax=1, cmap="RdBu_r" if low else "Reds")
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    for (row, column), value in np.ndenumerate(matrix) if len(names) <= 16 else ():
        colour, text = (
            "white" if abs(value) > 0.6 else "black",
            f"{value:.2f}" if np.isfinite(value) else "",
        )
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    figure.colorbar(image, label=label, shrink=0.8)
    return figure


@style
def traversals(paths: Sequence[np.ndarray], names: Sequence[str], caption: str) -> Figure:
    """For each factor, the reduced codes [values, components] along it."""
    figure = canvas(1.2 + 2.1 * len(paths), 2.7)
    row = figure.subplots(1, len(paths), sharey=True, squeeze=False)[0]
    for axes, path, name in zip(row, paths, names, strict=False):
        lines = axes.plot(path - path.mean(axis=0), marker=".", markersize=3, linewidth=1)
        axes.set_xlabel(name)
        axes.xaxis.get_major_locator().set_params(integer=True, nbins=5)
    row[0].set_ylabel("Change in the reduced code")
    figure.legend(lines, [*map(str, range(len(lines)))], loc="outside right center", fontsize=7)
    figure.suptitle(caption)
    return figure


@style
def save(sampler: Sampler, pool: Samples, folder: Any) -> None:
    """On a grid, one factor moves at a time; otherwise the codes are averaged."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    matrix = information.measure(sampler, pool).matrix
    heat_map(matrix, pool.names).savefig(folder / "mutual_information.png")
    cosines = information.cooccurrence_matrix(matrix)
    square_matrix(cosines, pool.names, "Co-occurrence").savefig(folder / "cooccurrence.png")
    if pool.codes.shape[1] <= COMPONENTS:
        axes = np.eye(pool.codes.shape[1])
    else:
        axes = scaling.principal_axes(pool.codes)[1][:, :COMPONENTS]
    is_grid = sampler.data.is_grid and len(pool.columns) == sampler.data.num_factors
    paths = []
    for index, column in enumerate(pool.factors.T[:MOST_TRAVERSED]):
        values = np.unique(column)
        if is_grid:
            rows = np.tile(pool.factors[0], (len(values), 1))
            rows[:, index] = values
            random_state = np.random.RandomState(0)
            path = sampler.encode(sampler.data.sample_observations_from_factors(rows, random_state))
        else:
            path = np.stack([pool.codes[column == value].mean(axis=0) for value in values])
        paths.append(path @ axes)
    caption = (
        "One factor changes, the others stay"
        if is_grid
        else "Mean over the samples with each value"
    )
    traversals(paths, pool.names, caption).savefig(folder / "traversals.png")
