"""Train, score and compare disentangled representations.

Run `disent_cl COMMAND --help` for a command's flags. dlib's own commands (dlib_train,
dlib_postprocess, dlib_evaluate, dlib_reason, ...) work beside these.
"""

import argparse
from collections.abc import Sequence

from disent_cl.cli import data, encode, report, run, score, sweep
from disent_cl.host import commands

# Each imports its work only in its `main`, so that --help is instant.
COMMANDS = (run, sweep, report, score, encode, data)


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(prog="disent_cl", description=__doc__)
    choices = main.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = choices.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(function=module.main)
        module.add_flags(command)
    return main


def main(arguments: Sequence[str] | None = None) -> None:
    commands.start()
    flags = parser().parse_args(arguments)
    flags.function(flags)
