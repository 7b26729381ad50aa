"""Fetch a data set if it is missing, and prepare it for use."""

from argparse import ArgumentParser, Namespace


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("name", help="such as shapes3d, or path:FOLDER_OR_FILE")
    parser.add_argument(
        "--mirror", metavar="URL", help="fetch the official files, by name, from here"
    )


def main(flags: Namespace) -> None:
    from disent_cl.data import catalog

    dataset = catalog.prepare(flags.name, flags.mirror)
    print(catalog.describe(dataset))
    print(catalog.contents(dataset))
