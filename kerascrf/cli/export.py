"""Export a run's best model again, as model.onnx and the next version under saved_model/."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a run folder")
    parser.add_argument("--quantize", action="store_true", help="also write model.int8.onnx, a third of the size")


def run(arguments: argparse.Namespace) -> None:
    from kerascrf.training.exporting import export

    export(arguments.folder, arguments.quantize)
