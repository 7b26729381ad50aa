"""Learning curves, and sample puzzles with a reasoner's answers."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from disent_cl.plotting import canvas, style
from disent_cl.reasoning.puzzles import ANSWERS, CONTEXT, Puzzles

GREEN, RED = "#1a7f37", "#cf222e"


@style
def learning_curves(rows: Sequence[Mapping[str, float]]) -> Figure:
    figure = canvas(6, 3.4)
    axes, steps = figure.subplots(), [row["step"] for row in rows]
    lines = {"test.accuracy": "test", "val.accuracy": "validation"}
    lines |= {f"test.accuracy_{n}_rules": f"test, {n} rule{'s' * (n > 1)}" for n in (1, 2, 3)}
    for key, label in lines.items():
        if any(key in row for row in rows):
            values, main = [row.get(key, np.nan) for row in rows], label == "test"
            axes.plot(steps, values, "k.-" if main else "-", linewidth=1 + main, label=label)
    axes.axhline(1 / ANSWERS, color="grey", linestyle=":", label="chance")
    axes.set(xlabel="Training steps", ylabel="Accuracy", ylim=(0, 1.02))
    figure.legend(loc="outside right center")
    return figure


@style
def sample_puzzles(
    images: np.ndarray, puzzles: Puzzles, chances: np.ndarray | None, names: Sequence[str]
) -> Figure:
    """`images` is [puzzles, 14, height, width, channels]; `chances` [puzzles, 6] the reasoner's."""
    figure = canvas(9, 2.75 * ((len(images) + 1) // 2) + 0.3)
    grid = figure.subplots((len(images) + 1) // 2, 2, squeeze=False).ravel()
    places = [divmod(i, 3) for i in range(CONTEXT)] + [
        (i // 2, 3.4 + i % 2) for i in range(ANSWERS)
    ]
    for axes in grid:
        axes.set(xlim=(-0.1, 5.4), ylim=(3.5, -0.1), aspect="equal")
        axes.set_axis_off()
    for index, axes in enumerate(grid[: len(images)]):
        for panel, (row, x) in enumerate(places):
            y, answer = 1.18 * row, panel - CONTEXT
            colour = GREEN if answer == puzzles.answer[index] else None
            if chances is not None and answer >= 0:
                colour = colour or (RED if answer == chances[index].argmax() else None)
                label = f"{chances[index, answer]:.0%}"
                axes.text(
                    x + 0.45, y + 0.94, label, ha="center", va="top", fontsize=8, color=colour
                )
            axes.imshow(
                images[index, panel], "gray", vmin=0, vmax=1, extent=(x, x + 0.9, y + 0.9, y)
            )
            corners = [x, x + 0.9, x + 0.9, x], [y, y, y + 0.9, y + 0.9]
            axes.fill(*corners, fill=False, color=colour or "grey", linewidth=3 if colour else 0.5)
        axes.text(2.45, 2.81, "?", ha="center", va="center", fontsize=22)
        ruled = (name for name, rule in zip(names, puzzles.rules[index], strict=True) if rule)
        axes.set_title(f"Constant in rows: {', '.join(ruled)}", fontsize=9)
    answered = (
        "" if chances is None else " Red: a wrong choice. Below: the reasoner's probabilities."
    )
    figure.supxlabel(f"Green: the right answer.{answered}", fontsize=9)
    return figure
