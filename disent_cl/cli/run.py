"""Take one gin file through all stages, print the scores and write the report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--gin_config", action="append", required=True, help="a gin file; may be repeated"
    )
    parser.add_argument(
        "--gin_bindings", action="append", default=[], help="a gin binding; may be repeated"
    )
    parser.add_argument("--output_dir", type=Path, help="where the results go")
    parser.add_argument(
        "--overwrite", action="store_true", help="redo the stages whose config changed"
    )


def main(flags: Namespace) -> None:
    from disent_cl.report import page
    from disent_cl.study import runner

    folder = runner.run_all(flags.gin_config, flags.gin_bindings, flags.output_dir, flags.overwrite)
    print(page.write(folder))
