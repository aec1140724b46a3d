"""The flags that say how to read a file, shared by the commands that read one."""

import argparse
from collections.abc import Mapping
from dataclasses import fields

from kerascrf.data import ReadOptions
from kerascrf.settings import describe_default


def add_read_arguments(parser: argparse.ArgumentParser, renamed: Mapping[str, str] | None = None) -> None:
    group = parser.add_argument_group("reading", "needed only where a file is ambiguous")
    for option in fields(ReadOptions):
        flag = (renamed or {}).get(option.name, "--" + option.name.replace("_", "-"))
        text = f"{option.metadata['help']} (default: {describe_default(option)})"
        group.add_argument(flag, dest=option.name, default=option.default, **{**option.metadata, "help": text})


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**{option.name: getattr(arguments, option.name) for option in fields(ReadOptions)})
