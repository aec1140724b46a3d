"""The records that particular tools write. Each module defines FORMAT."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from kerascrf.data.formats.fields import Record
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import ParsedCorpus


@dataclass(frozen=True)
class RecordFormat:
    """A reader of one tool's records, and how those are recognised.

    Attributes:
        name: what the summary calls the tool.
        recognises: tells whether a record's fields are of this format. One such record claims the whole file.
        read: parses all the records, given the options and the pattern that splits text into tokens.
        keys: a record that it recognises has one of these, so a file that has none need not be gone through.
    """

    name: str
    recognises: Callable[[dict[str, Any]], bool]
    read: Callable[[list[Record], ReadOptions, str], ParsedCorpus]
    keys: tuple[str, ...] = ()

    def claims(self, records: list[Record], their_keys: set[str]) -> bool:
        """Tell whether any of these records is of this format, given the keys of them all."""
        if self.keys and their_keys.isdisjoint(self.keys):
            return False
        return any(self.recognises(record.fields) for record in records)


@cache
def record_formats() -> list[RecordFormat]:
    """Import the formats of this folder, in the order in which they are tried."""
    return [importlib.import_module(f"{__name__}.{module.name}").FORMAT for module in pkgutil.iter_modules(__path__)]
