"""Write a labelled file again as JSON Lines or as columns, in any scheme."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from kerascrf._system.files import expanded
from kerascrf._system.terminal import printable
from kerascrf.cli.flags import add_read_arguments, read_options
from kerascrf.data import Corpus, read
from kerascrf.data.schemes import SCHEMES
from kerascrf.data.writing import as_json_lines, write
from kerascrf.errors import KerasCRFError

_STANDARD_OUTPUT = "-"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a labelled file")
    parser.add_argument(
        "out",
        metavar="OUT",
        help="a .jsonl file for JSON Lines, any other for columns, or - for JSON Lines on standard output",
    )
    parser.add_argument(
        "--scheme",
        dest="to_scheme",
        choices=SCHEMES,
        default="BIO",
        help="the scheme to write (default: BIO); plain copies the labels as they are",
    )
    parser.add_argument("--force", action="store_true", help="replace OUT if it exists, unless it is being read")
    add_read_arguments(parser, renamed={"scheme": "--from-scheme"})


def run(arguments: argparse.Namespace) -> None:
    options = read_options(arguments)
    if arguments.to_scheme == "plain":
        options = replace(options, scheme="plain")
    corpus = read(arguments.file, options)
    if arguments.out == _STANDARD_OUTPUT:
        sys.stdout.buffer.write(as_json_lines(corpus, arguments.to_scheme))
    else:
        out = expanded(arguments.out)
        _check_nothing_is_lost(out, corpus, arguments.force)
        write(corpus, out, arguments.to_scheme)
    corpus.report()


def _check_nothing_is_lost(out: Path, corpus: Corpus, force: bool) -> None:
    """Refuse an output that is one of the inputs, or that holds something, unless `force` allows that."""
    if not out.is_file():  # a new name, a pipe or a device
        return
    if any(map(out.samefile, corpus.files)):
        raise KerasCRFError(printable(f"{out} is being read, and what it holds would be lost. Name another file."))
    if out.stat().st_size and not force:
        raise KerasCRFError(printable(f"{out} exists already. Name another file, or replace it with --force."))
