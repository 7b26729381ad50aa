"""Write report.html, results.csv and tables.tex for a run or a study."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a run, a study, or stock dlib's results")


def main(flags: Namespace) -> None:
    from disent_cl.report import page

    print(page.write(flags.folder))
