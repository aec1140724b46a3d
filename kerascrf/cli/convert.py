"""Write a labelled file again as JSON Lines or as columns, in any scheme."""

import argparse
from dataclasses import replace
from pathlib import Path

from kerascrf.cli.reading import add_read_arguments, read_options
from kerascrf.data import read
from kerascrf.data.schemes import SCHEMES
from kerascrf.data.writing import write
from kerascrf.errors import KerasCRFError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a labelled file")
    parser.add_argument("out", metavar="OUT", type=Path, help="a .jsonl file for JSON Lines, any other for columns")
    parser.add_argument(
        "--scheme",
        dest="to_scheme",
        choices=SCHEMES,
        default="BIO",
        help="the scheme to write (default: BIO); plain copies the labels as they are",
    )
    add_read_arguments(parser, renamed={"scheme": "--from-scheme"})


def run(arguments: argparse.Namespace) -> None:
    options = read_options(arguments)
    corpus = read(arguments.file, replace(options, scheme="plain") if arguments.to_scheme == "plain" else options)
    if arguments.out.exists() and arguments.out.samefile(arguments.file):
        raise KerasCRFError("OUT is the file that is being read, and its other columns would be lost. Name another.")
    write(corpus, arguments.out, arguments.to_scheme)
    corpus.report()
