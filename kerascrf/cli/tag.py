"""Find the entities in raw text, a document a line, or tag sentences that are already tokenised."""

import argparse
import sys
from pathlib import Path

from kerascrf.cli.flags import add_read_arguments, read_options
from kerascrf.inference import load
from kerascrf.inference.inputs import opened
from kerascrf.inference.stream import tag_stream
from kerascrf.settings import INPUT_FORMS

_THREAD_SWITCH_SECONDS = 2e-4  # a thread whose batch is done should not idle while another splits text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a run folder or an .onnx file")
    parser.add_argument("file", metavar="FILE", nargs="?", default="-", help="what to tag (default: standard input)")
    parser.add_argument(
        "--input",
        choices=INPUT_FORMS,
        default="raw",
        help="raw text (the default), or tokens: between spaces, one a line, in JSON Lines, or in a labelled file",
    )
    parser.add_argument(
        "--output",
        choices=("json", "columns", "text", "html"),
        default="json",
        help="JSON Lines (the default), a token and its label a line, highlighted text, or a web page",
    )
    parser.add_argument(
        "--min-confidence",
        metavar="P",
        type=float,
        default=0.0,
        help="leave out entities less probable than P (default: 0)",
    )
    parser.add_argument(
        "--threads", metavar="N", type=int, help="how many threads share the work (default: one a core, up to 8)"
    )
    add_read_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    tagger = load(arguments.model, arguments.threads)
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    file = None if arguments.file == "-" else Path(arguments.file)
    with opened(file, read_options(arguments)) as source:
        tag_stream(tagger, source, sys.stdout.buffer, arguments.input, arguments.output, arguments.min_confidence)
