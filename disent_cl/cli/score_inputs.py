"""The flags of `disent_cl score` that say what to read."""

import dataclasses
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from disent_cl.data.choices import Choices, remedies

if TYPE_CHECKING:
    import numpy as np

    from disent_cl.data.factors import Factors

REMEDIES = {
    "codes_key": "Name the array with --codes_key.",
    "factors_key": "Name the array, or several, with --factors_key.",
    "code_columns": "Name the codes with --code_columns, as in --code_columns 'z*'.",
    "factor_columns": "Name the factors with --factor_columns.",
    "match_by": "Correct the names, choose their column with --match_by, or add --in_order.",
    "in_order": "Give both the same names, choose their columns with --match_by, or add "
    "--in_order if row by row they belong together.",
    "shared_rows": "Correct that, or add --shared_rows to score only the rows that both have.",
}
LISTS = {
    "code_columns": "the codes' columns, by title or by position from 0; * stands for any text",
    "factor_columns": "the factors' columns, likewise",
    "codes_key": "the array that holds the codes, in an .npz, HDF5 or .mat file",
    "factors_key": "the array, or the arrays, that hold the factors",
    "continuous": "factors that are quantities, to be cut into bins",
    "classes": "factors of which each value is a class",
}


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--codes", type=Path, required=True, help="[samples, codes]")
    parser.add_argument(
        "--factors", type=Path, required=True, help="[samples, factors]; numbers or text"
    )
    group = parser.add_argument_group("where the files leave it open (lists take commas)")
    for name, text in LISTS.items():
        group.add_argument(f"--{name}", type=_names, default=(), metavar="NAMES", help=text)
    rows = group.add_mutually_exclusive_group()
    rows.add_argument(
        "--match_by",
        type=_names,
        default=(),
        metavar="COLUMN",
        help="the column that names the rows, or the codes' column and the factors'",
    )
    rows.add_argument("--in_order", action="store_true", help="pair rows in order, not by name")
    group.add_argument(
        "--shared_rows", action="store_true", help="leave out the rows that only one file has"
    )


def read(flags: Namespace) -> "tuple[np.ndarray, Factors]":
    from disent_cl.data.score_files import read_pair

    choices = {field.name: getattr(flags, field.name) for field in dataclasses.fields(Choices)}
    with remedies(REMEDIES):
        return read_pair(flags.codes, flags.factors, Choices(**choices))
