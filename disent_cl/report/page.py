"""One self-contained page for a run or a study, with its CSV and LaTeX tables."""

import base64
import importlib.resources
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure

from disent_cl import console, plotting
from disent_cl.metrics import headlines
from disent_cl.report import analysis, exports, plots, selection, tables
from disent_cl.report import results as reading
from disent_cl.report.analysis import Comparison
from disent_cl.report.tables import Table
from disent_cl.stages.record import FORMAT_VERSION, write_text

MOST_PICTURED = 4
MOST_PRINTED_MODELS = 40
FEWEST_PLOTTED = 3
MOST_NOTES = 50
# By file, what the start of one that we wrote holds.
MARKS = {
    "report.html": '<meta name="disent_cl-format-version"',
    "results.csv": exports.CSV_START,
    "tables.tex": exports.LATEX_START,
}
CODE_PICTURES = {
    "mutual_information.png": "Mutual information between codes and factors",
    "traversals.png": "How the reduced codes move",
    "cooccurrence.png": "How much factors share their codes",
}


class Picture(NamedTuple):
    caption: str
    png: str  # In base 64.


@plotting.style
def _picture(caption: str, source: Figure | Path) -> Picture:
    buffer = io.BytesIO(source.read_bytes() if isinstance(source, Path) else b"")
    if isinstance(source, Figure):
        source.savefig(buffer, format="png")
    return Picture(caption, base64.b64encode(buffer.getvalue()).decode())


def write(folder: Path) -> str:
    """Writes the three files into `folder`, and gives the scores as text."""
    results = reading.read(folder)
    scores, comparisons = list(tables.score_tables(results)), list(analysis.comparisons(results))
    several = len(results.encoders) > 1 and comparisons
    overview = [*scores, analysis.best_encoders(comparisons)] if several else scores
    overview = [*overview, *selection.selection_tables(results)]
    sections = list(_sections(comparisons))
    paths = {name: _free_path(folder, name) for name in MARKS}
    collapsed = results.encoders[results.encoders.collapsed].itertuples()
    problems = [f"{e.model}, seed {e.seed}, collapsed; its scores mean little." for e in collapsed]
    noted = results.folders[results.folders.notes != ""].drop_duplicates(["name", "notes"])
    template = importlib.resources.files(__package__).joinpath("report.html.jinja")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    page = environment.from_string(template.read_text("utf-8")).render(
        format_version=FORMAT_VERSION,
        title=folder.resolve().name,
        paths=paths,
        results=results,
        problems=results.problems + problems,
        statements=[(c.title, c.statement()) for c in comparisons],
        tables=overview,
        notes=list(zip(noted.folder, noted.notes, strict=True))[:MOST_NOTES],
        sections=sections,
        curves=list(_curves(results)),
        code_pictures=list(_code_pictures(results)),
    )
    write_text(paths["report.html"], page)
    write_text(paths["results.csv"], exports.tidy_csv(results))
    write_text(paths["tables.tex"], exports.latex(overview + [s["table"] for s in sections]))
    left_out = [problem for problem in results.problems if "left out" in problem]
    last = [*left_out[:MOST_PRINTED_MODELS], f"Report: {paths['report.html']}"]
    return "\n" + "\n\n".join([*map(_as_text, scores), "\n".join(last)])


def _free_path(folder: Path, name: str) -> Path:
    """A file of that name that we did not write stays, and ours gets another name."""
    path = folder / name
    while path.exists() and not _is_ours(path, MARKS[name]):
        path = path.with_name(f"disent_cl_{path.name}")
    if path.name != name:
        console.say(f"{folder / name} is not ours, and stays. Ours is {path.name}.")
    return path


def _is_ours(path: Path, mark: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark.encode() in file.read(1000)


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
    every = results.reasoning
    reasoners = tables.joined(every.reasoner, ", ", every.step_variant)
    reasoners = tables.joined(reasoners, ", ", every.codes_variant)
    for (dataset, reasoner), runs in every.groupby([every.dataset, reasoners]):
        lines = plots.mean_curves(list(runs.curve), results.encoders.loc[runs.encoder])
        yield _picture(
            f"{reasoner} on {dataset}", plots.curves(lines, "Test accuracy", tables.PUZZLE_CHANCE)
        )
    losses = {encoder: plots.training_losses(folder) for encoder, folder in results.paths("train")}
    trained = results.encoders.loc[[encoder for encoder, loss in losses.items() if loss]]
    for (dataset, family), encoders in trained.groupby(["trained_on", "family"]):
        lines = plots.mean_curves([losses[encoder] for encoder in encoders.index], encoders)
        yield _picture(f"Training {family} on {dataset}", plots.curves(lines, "Loss"))
    puzzles = (
        folder / "artifacts/puzzles.png" for _, folder in results.paths("abstract_reasoning")
    )
    if example := next(filter(Path.exists, puzzles), None):
        yield _picture("Sample puzzles, with one reasoner's answers", example)


def _code_pictures(results: reading.Results) -> Iterator[tuple[str, list[Picture]]]:
    """For the first encoder of each name."""
    names: set[str] = set()
    for encoder, folder in results.paths("evaluation"):
        if len(names) < MOST_PICTURED and (folder / "artifacts/mutual_information.png").exists():
            about = results.encoders.loc[encoder]
            if about["name"] not in names:
                names.add(about["name"])
                files = {text: folder / "artifacts" / file for file, text in CODE_PICTURES.items()}
                yield (
                    f"{about.model}, seed {about.seed}",
                    [_picture(*pair) for pair in files.items()],
                )
