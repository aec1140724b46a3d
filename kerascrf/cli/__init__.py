"""The command line. Each command is a module with a docstring, `add_arguments(parser)` and `run(arguments)`."""

import argparse
import atexit
import errno
import gc
import importlib
import io
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

import kerascrf
from kerascrf._system.quiet import messages_to
from kerascrf._system.terminal import printable, quote
from kerascrf.errors import KerasCRFError
from kerascrf.settings import nearest_name

COMMANDS = ["train", "tag", "export", "audit", "evaluate", "inspect", "convert"]


class Parser(argparse.ArgumentParser):
    """A mistake gets one line, not the whole usage, and an unknown flag gets the nearest known one."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see --help)\n")

    def refuse(self, argument: str) -> NoReturn:
        flag, known = argument.partition("=")[0], re.findall(r"--[\w-]+", self.format_help())
        if not flag.startswith("-"):
            self.error(f"{quote(argument)} is one argument too many")
        self.error(f"there is no option {quote(flag)}. Did you mean {nearest_name(flag, known)}?")


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="kerascrf", description="Train, score and export BiLSTM-CRF taggers.")
    parser.add_argument("--version", action="version", version=f"kerascrf {kerascrf.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"kerascrf.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    name, *rest = list(sys.argv[1:] if argv is None else argv) or [""]
    if name not in COMMANDS:
        parser.parse_args([name] if name else [])  # which ends with the help, or with the mistake
    arguments, unknown = commands.choices[name].parse_known_intermixed_args(rest)  # a flag may stand before a file
    if unknown:
        commands.choices[name].refuse(unknown[0])
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would write a file in a code page that lacks Chinese
        sys.stdout.reconfigure(encoding="utf-8")
    # TensorFlow makes millions of objects that last, and to search them for cycles would take a tenth of a small run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        with messages_to(sys.stderr):
            arguments.run(arguments)
        sys.stdout.flush()
    except (KerasCRFError, OSError) as error:
        if _reader_has_left(error):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python's last flush must not fail either
            return int(name in ("train", "export"))  # their files may be unfinished
        print(f"kerascrf: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as error:
        print("kerascrf: interrupted", file=sys.stderr)
        return getattr(error, "status", 130)
    return 0


def _reader_has_left(error: Exception) -> bool:
    """As `head` does, once it has all that it wants."""
    on_windows = os.name == "nt" and isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or on_windows
