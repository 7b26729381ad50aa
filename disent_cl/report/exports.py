"""The tidy CSV and the LaTeX tables."""

import csv
import io
from collections.abc import Sequence

import pandas as pd
from pandas.io.formats.style import Styler

from disent_cl.data.code_files import as_text_cell
from disent_cl.report.results import Results
from disent_cl.report.tables import Table, joined
from disent_cl.stages.record import FORMAT_VERSION

ENCODER = ["model", "family", "trained_on", "seed"]
BEFORE = ["folder", "encoder", *ENCODER, "dataset", "representation", "stage", "name"]
AFTER = ["variant", "protocol", "not_computed"]
CSV_START = ",".join([*BEFORE, "key", "value", "format_version"])
LATEX_START = "% disent_cl tables, format version"


def tidy_csv(results: Results) -> str:
    """One number a row."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*CSV_START.split(","), *AFTER])
    table = results.folders.join(results.encoders[ENCODER], on="encoder")
    table["variant"] = joined(table.codes_variant, ", ", table.step_variant)
    for *cells, numbers in table[[*BEFORE, *AFTER, "numbers"]].itertuples(index=False):
        labels = [as_text_cell(cell) for cell in cells]
        before, after = labels[: len(BEFORE)], labels[len(BEFORE) :]
        writer.writerows(
            [*before, as_text_cell(key), float(value), FORMAT_VERSION, *after]
            for key, value in numbers.items()
        )
    return text.getvalue()


def latex(tables: Sequence[Table]) -> str:
    needs = r"They need \usepackage{booktabs} and \usepackage[T1]{fontenc}."
    return "\n".join([f"{LATEX_START} {FORMAT_VERSION}. {needs}\n", *map(_latex_table, tables)])


def _latex_table(table: Table) -> str:
    caption = _escaped(pd.DataFrame([f"{table.title}. {table.note}".strip()]))
    body = _escaped(pd.DataFrame(table.rows, columns=table.header))
    # Braces keep a row's first character, such as [ or *, from joining the line break before it.
    body.format("{{{}}}", subset=table.header[:1], escape="latex")
    return body.to_latex(
        column_format="l" + "r" * (len(table.header) - 1),
        hrules=True,
        caption=caption.hide(axis="columns").to_string().strip(),
    )


def _escaped(cells: pd.DataFrame) -> Styler:
    return cells.style.hide().format(escape="latex").format_index(axis="columns", escape="latex")
