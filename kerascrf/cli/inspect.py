"""Show what a labelled file holds, and what is wrong with it."""

import argparse
import json
import sys
from dataclasses import replace

from kerascrf.cli.flags import add_read_arguments, read_options
from kerascrf.data import read

_PROBLEMS_SHOWN = 10  # of each kind


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a labelled file")
    parser.add_argument("others", metavar="SPLIT", nargs="*", help="its other splits, to look for shared sentences")
    parser.add_argument("--json", action="store_true", help="print JSON, with every problem")
    parser.add_argument("--all", action="store_true", help="list every problem, and not ten of each kind")
    add_read_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from kerascrf.data.profile import profile
    from kerascrf.text.fitting import fit_text_rules, try_text_rules

    options = read_options(arguments)
    corpora = [read(path, options) for path in [arguments.file, *arguments.others]]
    # The first file is taken for the training data, to which the splitting of raw text would be fitted.
    rules = fit_text_rules(corpora[0]).metadata
    profiles = []
    for index, corpus in enumerate(corpora):
        problems = corpus.problems + try_text_rules(corpus, rules).unreachable
        profiles.append(profile(replace(corpus, problems=problems), corpora[:index]))

    if arguments.json:
        first, *others = profiles
        splits = {"splits": [other.to_dict() for other in others]} if others else {}
        print(json.dumps(first.to_dict() | splits, indent=2))
    else:
        limit = sys.maxsize if arguments.all else _PROBLEMS_SHOWN
        print("\n\n\n".join(each.text(limit) for each in profiles))
