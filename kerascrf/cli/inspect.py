"""Show what a labelled file holds, and what is wrong with it."""

import argparse
import json
import sys
from dataclasses import replace

from kerascrf.cli.reading import add_read_arguments, read_options
from kerascrf.data import read
from kerascrf.data.profile import profile
from kerascrf.text.fitting import fit_text_rules, try_text_rules


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a labelled file")
    parser.add_argument("others", metavar="SPLIT", nargs="*", help="its other splits, to look for shared sentences")
    parser.add_argument("--json", action="store_true", help="print JSON, with every problem")
    parser.add_argument("--all", action="store_true", help="list every problem, and not ten of each kind")
    add_read_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    options = read_options(arguments)
    corpora = [read(path, options) for path in [arguments.file, *arguments.others]]
    # The first file is taken for the training data, to which the splitting of raw text would be fitted.
    rules = fit_text_rules(corpora[0]).metadata
    corpora = [replace(x, problems=x.problems + try_text_rules(x, rules).unreachable) for x in corpora]
    first, *others = profiles = [profile(corpus, corpora[:index]) for index, corpus in enumerate(corpora)]
    if arguments.json:
        splits = {"splits": [other.to_dict() for other in others]} if others else {}
        print(json.dumps(first.to_dict() | splits, indent=2))
    else:
        print("\n\n\n".join(each.text(sys.maxsize if arguments.all else 10) for each in profiles))
