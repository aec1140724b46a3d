"""Formats with a syntax of their own. Each module defines FORMAT, and the module's name is its `--format`."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the options import NAMES
    from kerascrf.data.draft import Draft
    from kerascrf.data.formats.text import InputFile

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))


@dataclass(frozen=True)
class FileFormat:
    """A reader, and how its files are recognised: by their path, or by their first lines."""

    read: Callable[["InputFile"], "Draft"]
    recognises_path: Callable[[Path], bool] = lambda path: False
    recognises_lines: Callable[[list[str]], bool] = lambda lines: False


def file_formats() -> dict[str, FileFormat]:
    return {name: importlib.import_module(f"{__name__}.{name}").FORMAT for name in NAMES}
