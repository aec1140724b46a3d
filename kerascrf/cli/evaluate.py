"""Score a model on a labelled file."""

import argparse
import json
from pathlib import Path

from kerascrf.cli.reading import add_read_arguments, read_options
from kerascrf.errors import KerasCRFError
from kerascrf.evaluation.labelled_file import read_for, training_corpus
from kerascrf.evaluation.page import write_page
from kerascrf.evaluation.report import evaluate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a run folder or an .onnx file")
    parser.add_argument("file", metavar="FILE", type=Path, help="a labelled file")
    parser.add_argument("--json", action="store_true", help="print JSON, with scores from 0 to 1")
    parser.add_argument(
        "--html", metavar="PAGE", type=Path, help="also write a page that shows the mistakes (default: none)"
    )
    parser.add_argument(
        "--train",
        metavar="FILE",
        type=Path,
        help="the training file, for recall on unseen entities (default: the run's)",
    )
    add_read_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from kerascrf.inference import load

    page, options = arguments.html, read_options(arguments)
    if page and (page.suffix.lower() not in (".html", ".htm") or page.is_dir() or not page.parent.is_dir()):
        raise KerasCRFError("--html needs the name of an .html file, in a folder that exists.")
    tagger = load(arguments.model)
    corpus = read_for(tagger.metadata, arguments.file, options)
    corpus.report()
    given = arguments.train and read_for(tagger.metadata, arguments.train, options)
    report = evaluate(tagger, corpus, given or training_corpus(arguments.model, tagger.metadata))
    if page:
        write_page(report, str(arguments.model), page)
    print(json.dumps(report.to_dict(), indent=2) if arguments.json else report.text())
