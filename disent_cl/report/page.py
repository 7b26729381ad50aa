"""One self-contained page for a run or a study, with its CSV and LaTeX tables."""

import base64
import importlib.resources
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure

from disent_cl.metrics import figures, headlines
from disent_cl.report import analysis, exports, plots
from disent_cl.report import results as reading
from disent_cl.report.analysis import Comparison, Table
from disent_cl.stages.record import FORMAT_VERSION

MOST_PICTURED = 4
MOST_PRINTED_MODELS = 40
FEWEST_PLOTTED = 3
CODE_PICTURES = {
    "mutual_information.png": "Mutual information between codes and factors",
    "traversals.png": "How the reduced codes move",
    "cooccurrence.png": "How much factors share their codes",
}


class Picture(NamedTuple):
    caption: str
    png: str  # In base 64.


@figures.style
def _picture(caption: str, source: Figure | Path) -> Picture:
    buffer = io.BytesIO(source.read_bytes() if isinstance(source, Path) else b"")
    if isinstance(source, Figure):
        source.savefig(buffer, format="png")
    return Picture(caption, base64.b64encode(buffer.getvalue()).decode())


def write(folder: Path) -> str:
    """Writes the three files into `folder`, and gives the scores as text."""
    results = reading.read(folder)
    scores, comparisons = list(analysis.score_tables(results)), list(analysis.comparisons(results))
    best = (
        [analysis.best_encoders(comparisons)] if len(results.encoders) > 1 and comparisons else []
    )
    sections = list(_sections(comparisons))
    collapsed = results.encoders[results.encoders.collapsed]
    problems = [
        f"{e.model}, seed {e.seed}, collapsed; its scores mean little."
        for e in collapsed.itertuples()
    ]
    template = (
        importlib.resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    )
    page = (
        jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        .from_string(template)
        .render(
            format_version=FORMAT_VERSION,
            title=folder.resolve().name,
            results=results,
            problems=results.problems + problems,
            statements=[(c.title, c.statement()) for c in comparisons],
            tables=scores + best,
            sections=sections,
            curves=list(_curves(results)),
            code_pictures=list(_code_pictures(results)),
        )
    )
    tables = scores + best + [section["table"] for section in sections]
    for name, text in (
        ("report.html", page),
        ("results.csv", exports.tidy_csv(results)),
        ("tables.tex", exports.latex(tables)),
    ):
        scratch = folder / f".{name}.{os.getpid()}"
        scratch.write_text(text, "utf-8", errors="backslashreplace", newline="")
        scratch.replace(folder / name)
    return "\n\n".join(["", *map(_as_text, scores), f"Report: {folder / 'report.html'}"])[1:]


def _as_text(table: Table) -> str:
    if len(table.rows) > MOST_PRINTED_MODELS:
        return f"{table.title}: {len(table.rows)} rows, in the report."
    rows: list[Any] = [table.header, *table.rows]
    rows = list(zip(*rows, strict=True)) if len(rows) <= len(table.header) else rows
    return f"{table.title}\n{headlines.text_table(rows)}\n{table.note}"


def _sections(comparisons: list[Comparison]) -> Iterator[dict[str, Any]]:
    seen = set()
    for comparison in comparisons:
        if len(comparison.encoders) < FEWEST_PLOTTED or comparison.metrics.empty:
            continue
        pictures = []
        pooled = any(
            c.family == "All encoders" and c.dataset == comparison.dataset for c in comparisons
        )
        if (
            len(comparison.encoders) >= analysis.FEWEST_TO_CONCLUDE
            or comparison.family == "All encoders"
            or not pooled
        ):
            pictures.append(_picture("Rank correlations", plots.correlations(comparison)))
            pictures.append(
                _picture("Each encoder's scores against its accuracy", plots.scatter(comparison))
            )
            encoders = (comparison.dataset, comparison.family, comparison.representation)
            if encoders not in seen:
                pictures.append(
                    _picture("Correlations among the metrics", plots.among_metrics(comparison))
                )
                seen.add(encoders)
        yield {"table": comparison.table(), "pictures": pictures}


def _curves(results: reading.Results) -> Iterator[Picture]:
    for (dataset, reasoner), runs in results.reasoning.groupby(["dataset", "reasoner"]):
        lines = plots.mean_curves(list(runs.curve), results.encoders.loc[runs.encoder])
        yield _picture(f"{reasoner} on {dataset}", plots.curves(lines, "Test accuracy", 1 / 6))
    losses = {
        encoder: plots.training_losses(folder) for encoder, folder in results.folders["train"]
    }
    trained = results.encoders.loc[[encoder for encoder, loss in losses.items() if loss]]
    for (dataset, family), encoders in trained.groupby(["trained_on", "family"]):
        lines = plots.mean_curves([losses[encoder] for encoder in encoders.index], encoders)
        yield _picture(f"Training {family} on {dataset}", plots.curves(lines, "Loss"))
    puzzles = (
        folder / "artifacts/puzzles.png" for _, folder in results.folders["abstract_reasoning"]
    )
    if example := next(filter(Path.exists, puzzles), None):
        yield _picture("Sample puzzles, with one reasoner's answers", example)


def _code_pictures(results: reading.Results) -> Iterator[tuple[str, list[Picture]]]:
    """For the first encoder of each name."""
    names: set[str] = set()
    for encoder, folder in results.folders["evaluation"]:
        if len(names) < MOST_PICTURED and (folder / "artifacts/mutual_information.png").exists():
            about = results.encoders.loc[encoder]
            if about["name"] not in names:
                names.add(about["name"])
                files = {text: folder / "artifacts" / file for file, text in CODE_PICTURES.items()}
                yield (
                    f"{about.model}, seed {about.seed}",
                    [_picture(*pair) for pair in files.items()],
                )
