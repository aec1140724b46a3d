"""Train a tagger, export it, and print its scores."""

import argparse
from dataclasses import fields
from typing import Any

from kerascrf.job import train
from kerascrf.settings import Settings, value_type


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="the run folder, new or empty (default: a fresh one under runs/)")
    parser.add_argument("--config", metavar="FILE", help="a TOML file of settings, which the flags override")
    for setting in sorted(fields(Settings), key=lambda setting: setting.name not in ("train", "dev", "test")):
        kind, choices = value_type(setting), setting.metadata.get("choices")
        how: dict[str, Any] = {"type": kind, "metavar": "|".join(choices) if choices else kind.__name__.upper()}
        if kind is bool:
            how = {"action": argparse.BooleanOptionalAction}
        elif kind is tuple:
            how |= {"type": str, "nargs": "+", "action": "extend", "metavar": "ITEM"}
        default = "suits the corpus" if setting.default is None else setting.default
        text = setting.metadata["help"] + ("" if default in ("", ()) else f" (default: {default})")
        parser.add_argument(f"--{setting.name.replace('_', '-')}", default=argparse.SUPPRESS, help=text, **how)


def run(arguments: argparse.Namespace) -> None:
    train(**{name: value for name, value in vars(arguments).items() if name not in ("command", "run")})
