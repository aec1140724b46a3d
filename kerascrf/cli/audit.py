"""List the sentences whose labels a model finds least probable, with what it would put instead."""

import argparse
import json
import logging
from pathlib import Path

from kerascrf.cli.flags import add_read_arguments, read_options
from kerascrf.errors import KerasCRFError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a run folder")
    parser.add_argument("file", metavar="FILE", type=Path, help="a labelled file, such as the run's training file")
    parser.add_argument("--top", type=int, default=100, help="how many sentences to list (default: 100)")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    add_read_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from kerascrf.training.audit import audit

    if arguments.top < 1:
        raise KerasCRFError(f"--top must be at least 1, not {arguments.top}.")
    result = audit(arguments.folder, arguments.file, read_options(arguments))
    share = f"{len(result.suspects):,} of {result.sentence_count:,}"
    log.info("The model would label %s sentences otherwise.", share)
    for suspect in result.suspects[: arguments.top]:
        print(json.dumps(suspect.to_dict()) if arguments.json else suspect.text(result.unit, result.scheme))
