"""The command line. Each command is a module with a docstring, `add_arguments(parser)` and `run(arguments)`."""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence

from kerascrf.errors import KerasCRFError

COMMANDS: list[str] = ["inspect", "convert"]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="kerascrf", description="Train, score and export BiLSTM-CRF taggers.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"kerascrf.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    log = logging.getLogger("kerascrf")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        arguments.run(arguments)
    except (KerasCRFError, OSError) as error:
        print(f"kerascrf: {error}", file=sys.stderr)
        return 1
    return 0
