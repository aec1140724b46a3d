"""Score a model on a labelled file."""

import argparse
import json
import sys
from pathlib import Path

from kerascrf._system.files import STANDARD_OUTPUT, expanded, is_stream, refuse_overwriting
from kerascrf.cli.reading import add_read_arguments, read_options
from kerascrf.errors import KerasCRFError
from kerascrf.evaluation.labelled_file import read_for, training_corpus
from kerascrf.evaluation.page import write_page
from kerascrf.evaluation.report import evaluate
from kerascrf.evaluation.robustness import robustness, robustness_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a run folder or an .onnx file")
    parser.add_argument("file", metavar="FILE", type=Path, help="a labelled file")
    parser.add_argument("--json", action="store_true", help="print JSON, with scores from 0 to 1")
    parser.add_argument(
        "--robustness",
        action="store_true",
        help="also score the text in lower case, wrapped and so on",
    )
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
    if page:
        _check_page(page, arguments)
    tagger = load(arguments.model)
    corpus = read_for(tagger.metadata, arguments.file, options)
    corpus.report()
    given = arguments.train and read_for(tagger.metadata, arguments.train, options)
    report = evaluate(tagger, corpus, given or training_corpus(arguments.model, tagger.metadata))
    if page:
        write_page(report, str(arguments.model), page)
    figures, text = report.to_dict(), report.text()
    if arguments.robustness:
        figures["robustness"] = robustness(tagger, corpus)
        text += f"\n\n{robustness_table(figures['robustness'])}"
    out = sys.stderr if page == STANDARD_OUTPUT else sys.stdout  # a page on standard output stands there alone
    print(json.dumps(figures, indent=2) if arguments.json else text, file=out)


def _check_page(page: Path, arguments: argparse.Namespace) -> None:
    is_html_file = page.suffix.lower() in (".html", ".htm") and not page.is_dir() and page.parent.is_dir()
    if not is_html_file and not is_stream(page):
        raise KerasCRFError("--html needs the name of an .html file, in a folder that exists, or -.")
    refuse_overwriting(page, map(expanded, filter(None, [arguments.model, arguments.file, arguments.train])))
