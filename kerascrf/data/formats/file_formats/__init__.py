"""Formats with a syntax of their own. Each module defines FORMAT, and the module's name is its `--format`."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the options import NAMES
    from kerascrf.data.formats.text import InputFile
    from kerascrf.data.parsed import ParsedCorpus

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))


@dataclass(frozen=True)
class FileFormat:
    """A reader, and how its files are recognised.

    Attributes:
        read: parses a file, or raises a Fault.
        recognises_path: tells whether a file or folder is of this format, without opening it.
        recognises_lines: tells the same by a file's first lines.
    """

    read: Callable[["InputFile"], "ParsedCorpus"]
    recognises_path: Callable[[Path], bool] = lambda path: False
    recognises_lines: Callable[[list[str]], bool] = lambda lines: False


def file_formats() -> dict[str, FileFormat]:
    """Import the formats of this folder, and give them by name."""
    return {name: importlib.import_module(f"{__name__}.{name}").FORMAT for name in NAMES}
