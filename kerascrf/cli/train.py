"""Train a tagger, export it, and print its scores."""

import argparse

import kerascrf
from kerascrf.cli.flags import add_setting
from kerascrf.settings import COMMON_GROUP, grouped_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--train FILE] [--dev FILE] [--test FILE] [--out DIR] [options]"
    for heading, settings in grouped_settings().items():
        group = parser.add_argument_group(heading)
        for setting in settings:
            add_setting(group, setting)
        if heading == COMMON_GROUP:
            _add_run_folder_arguments(group)


def _add_run_folder_arguments(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--out", metavar="DIR", help="the run folder, new or empty (default: a fresh one under runs/)")
    group.add_argument("--resume", action="store_true", help="go on with the run in --out, or start it")
    group.add_argument(
        "--config", metavar="FILE", help="a TOML file of settings, which the flags override (default: none)"
    )


def run(arguments: argparse.Namespace) -> None:
    kerascrf.train(**vars(arguments))
