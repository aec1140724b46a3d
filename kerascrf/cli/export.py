"""Export a run's best model again, as model.onnx and the next version under saved_model/."""

import argparse

from kerascrf.job import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a run folder")


def run(arguments: argparse.Namespace) -> None:
    export(arguments.folder)
