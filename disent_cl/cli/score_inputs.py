"""The flags of `disent_cl score` that say what to read."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from disent_cl.data.factors import Factors


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--codes", type=Path, required=True, help="[samples, codes]")
    parser.add_argument(
        "--factors", type=Path, required=True, help="[samples, factors]; numbers or text"
    )


def read(flags: Namespace) -> "tuple[np.ndarray, Factors]":
    from disent_cl.data.pairing import pair
    from disent_cl.data.score_files import read_pair

    return pair(*read_pair(flags.codes, flags.factors))
