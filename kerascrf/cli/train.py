"""Train a tagger, export it, and print its scores."""

import argparse
from typing import Any

from kerascrf.settings import PATHS, describe_default, listed_settings, value_type


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="the run folder, new or empty (default: a fresh one under runs/)")
    parser.add_argument(
        "--config", metavar="FILE", help="a TOML file of settings, which the flags override (default: none)"
    )
    parser.add_argument(
        "--resume", action="store_true", help="go on with the run in --out, or start it (default: false)"
    )
    for setting in listed_settings():
        kind, choices = value_type(setting), setting.metadata.get("choices")
        how: dict[str, Any] = {
            "type": kind,
            "metavar": "|".join(filter(None, choices)) if choices else kind.__name__.upper(),
        }
        if kind is bool:
            how = {"action": argparse.BooleanOptionalAction}
        elif kind is tuple:
            how |= {
                "type": str,
                "nargs": "+",
                "action": "extend",
                "metavar": "FILE" if setting.name in PATHS else "ITEM",
            }
        text = f"{setting.metadata['help']} (default: {describe_default(setting)})"
        parser.add_argument(f"--{setting.name.replace('_', '-')}", default=argparse.SUPPRESS, help=text, **how)


def run(arguments: argparse.Namespace) -> None:
    from kerascrf.training.train import train

    train(**{name: value for name, value in vars(arguments).items() if name != "run"})
