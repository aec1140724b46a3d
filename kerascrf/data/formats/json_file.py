"""JSON and JSON Lines, as records with their line numbers."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from kerascrf.data.draft import Draft, Fault, counted_in
from kerascrf.data.formats import names
from kerascrf.data.formats.records import read_records
from kerascrf.data.options import ReadOptions

MAX_DEPTH = 100
_TOO_DEEP = f"the JSON nests deeper than the limit of {MAX_DEPTH} levels. Give flat records of tokens and labels."
_DECODER = json.JSONDecoder(parse_float=str, strict=False)  # a token 1.50 keeps its zero
_VALUE_START = re.compile(r"(?:[\s,]|(?://|#).*)*+(.)")  # after commas and comment lines
_NEXT_BRACKET = re.compile(r'(?:[^][{}"]++|"(?:[^"\\]++|\\.)*+")*+([][{}]?)')  # outside strings


def read_json(text: str, options: ReadOptions, pattern: str) -> Draft:
    records = list(_values(text, 0, len(text)))
    kind, unit = "JSON Lines", "line"
    if len(records) == 1 and (inner := _unwrap(records[0][1])) is not None:
        kind = "JSON"
        if inner is records[0][1] and "\n" in text.strip():
            records = list(_values(text, next(_VALUE_START.finditer(text)).end(), text.rindex("]")))
        else:
            records, unit = list(enumerate(inner, 1)), "record"
    with counted_in(unit):
        draft = read_records(records, kind, options, pattern)
    draft.unit = unit
    return draft


def _values(text: str, position: int, end: int) -> Iterator[tuple[int, Any]]:
    """Each JSON value between two positions, with the line where it starts."""
    line, counted = 1, 0
    while start := _VALUE_START.match(text, position, end):
        line, counted = line + text.count("\n", counted, start.start(1)), start.start(1)
        try:
            value, position = _DECODER.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            # In JSON Lines, the parser notices a record that is cut off only on the next line.
            at = line if text.startswith('{"', counted) else error.lineno
            cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
            if text.startswith(("]", "}"), error.pos) and text[counted : error.pos].rstrip().endswith(","):
                at, cause = error.lineno, "a comma before a closing bracket"
            where = f", at character {error.colno}" if at == error.lineno else ""
            raise Fault(f"the JSON is broken or cut off ({cause}{where}). Mend or remove this record.", at) from None
        except RecursionError:
            raise Fault(_TOO_DEEP, line) from None
        except ValueError:
            raise Fault("a number is too long to read. Put it in quotation marks.", line) from None
        if _too_deep(text[counted:position]):
            raise Fault(_TOO_DEEP, line)
        yield line, value


def _too_deep(source: str) -> bool:
    if source.count("[") + source.count("{") <= MAX_DEPTH:
        return False
    steps = (1 if bracket in "[{" else -1 for bracket in _NEXT_BRACKET.findall(source) if bracket)
    return max(accumulate(steps, initial=0)) > MAX_DEPTH


def _unwrap(value: Any) -> list[Any] | None:
    """The records in a file's only value, or None if that is itself a record."""
    if isinstance(value, list):
        first = value[0] if len(value) == 2 else None  # of [text, annotation] or [tokens, labels]
        return None if isinstance(first, str) or (_holds(first, str) and not _holds(first, dict)) else value
    if not isinstance(value, dict):
        return None
    nested = {key: item for key, item in value.items() if _holds(item, list | dict)}
    if not names.matching([key for key in value if key not in nested], names.TOKENS):
        if len(nested) == 1:  # {"data": [record, ...]}
            return next(iter(nested.values()))
        if len({len(column) for column in nested.values()}) == 1 and names.matching(list(nested), names.TOKENS):
            return [dict(zip(nested, row, strict=True)) for row in zip(*nested.values(), strict=True)]
    return None


def _holds(value: Any, kind: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, kind) for item in value)
