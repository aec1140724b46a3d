"""The command line. Each command is a module with a docstring, `add_arguments(parser)` and `run(arguments)`."""

import argparse
import difflib
import importlib
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from kerascrf.errors import KerasCRFError
from kerascrf.quiet import messages_to
from kerascrf.terminal import printable, quote

COMMANDS = ["train", "tag", "export", "audit", "evaluate", "inspect", "convert"]
ALIASES = {"--lr": "--learning-rate"}


class Parser(argparse.ArgumentParser):
    """A mistake gets one line, not the whole usage, and an unknown flag gets the nearest known one."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see --help)\n")

    def refuse(self, argument: str) -> NoReturn:
        flag, known = argument.partition("=")[0], re.findall(r"--[\w-]+", self.format_help())
        if not flag.startswith("-"):
            self.error(f"{quote(argument)} is one argument too many")
        nearest = ALIASES.get(flag) or difflib.get_close_matches(flag, known, 1, 0)[0]
        self.error(f"there is no option {quote(flag)}. Did you mean {nearest}?")


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="kerascrf", description="Train, score and export BiLSTM-CRF taggers.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    for name in COMMANDS:
        module = importlib.import_module(f"kerascrf.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        commands.choices[arguments.command].refuse(unknown[0])
    try:
        with messages_to(sys.stderr):
            arguments.run(arguments)
    except (KerasCRFError, OSError) as error:
        print(f"kerascrf: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as error:
        print("kerascrf: interrupted", file=sys.stderr)
        return getattr(error, "status", 130)
    return 0
