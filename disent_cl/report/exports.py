"""The tidy CSV and the LaTeX tables."""

import csv
import io
from collections.abc import Sequence

from disent_cl.data.score_files import as_text_cell
from disent_cl.report.analysis import Table
from disent_cl.report.results import Results
from disent_cl.stages.record import FORMAT_VERSION

COLUMNS = [
    "folder",
    "encoder",
    "model",
    "family",
    "trained_on",
    "seed",
    "dataset",
    "representation",
    "stage",
    "name",
]
LATEX = {character: f"\\{character}" for character in "&%$#_{}"}
LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "\n": " ",
}
LATEX |= {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "[": "{[}",
    "]": "{]}",
}


def tidy_csv(results: Results) -> str:
    """One number a row."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*COLUMNS, "key", "value", "format_version"])
    about = results.encoders[COLUMNS[2:6]].T.to_dict("list")
    for folder, encoder, *rest, values in results.values:
        labels = [as_text_cell(cell) for cell in (folder, encoder, *about[encoder], *rest)]
        writer.writerows(
            [*labels, as_text_cell(key), float(value), FORMAT_VERSION]
            for key, value in values.items()
        )
    return text.getvalue()


def latex(tables: Sequence[Table]) -> str:
    def escaped(text: str) -> str:
        return text.translate(str.maketrans(LATEX))

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    lines = [
        f"% disent_cl tables, format version {FORMAT_VERSION}. They need \\usepackage{{booktabs}}."
    ]
    for table in tables:
        lines += [
            "",
            r"\begin{table}",
            rf"\caption{{{escaped(f'{table.title}. {table.note}'.strip())}}}",
        ]
        lines += [
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            r"\toprule",
            line(table.header),
            r"\midrule",
        ]
        lines += [*map(line, table.rows), r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"
