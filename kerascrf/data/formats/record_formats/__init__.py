"""The records that particular tools write. Each module defines FORMAT."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from kerascrf.data.draft import Draft
from kerascrf.data.formats.fields import Record
from kerascrf.data.options import ReadOptions


@dataclass(frozen=True)
class RecordFormat:
    """A reader, which gets all the records of a file if it recognises any one of them."""

    name: str
    recognises: Callable[[dict[str, Any]], bool]
    read: Callable[[list[Record], ReadOptions, str], Draft]  # the string is the pattern that splits text into tokens


@cache
def record_formats() -> list[RecordFormat]:
    return [importlib.import_module(f"{__name__}.{module.name}").FORMAT for module in pkgutil.iter_modules(__path__)]
