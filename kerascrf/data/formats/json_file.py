"""JSON and JSON Lines, as records with their line numbers."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from kerascrf.data.formats import names
from kerascrf.data.formats.annotations import looks_like_spans
from kerascrf.data.formats.record_formats import record_formats
from kerascrf.data.formats.records import read_records
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import Fault, ParsedCorpus, counted_in

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
MAX_DEPTH = 100
_TOO_DEEP = f"the JSON nests deeper than the limit of {MAX_DEPTH} levels. Give flat records of tokens and labels."
_DECODER = json.JSONDecoder(parse_float=str, strict=False)  # a token 1.50 keeps its zero
_VALUE_START = re.compile(r"(?:[\s,]|(?://|#).*)*+(.)")  # after commas and comment lines
_NEXT_BRACKET = re.compile(r'(?:[^][{}"]++|"(?:[^"\\]++|\\.)*+")*+([][{}]?)')  # outside strings
_START = re.compile(r'\s*(?:\{\s*"[^"\n]*"\s*:|\[\s*(?:\{\s*"|\[\s*["\[]))')
_RECORD_LISTS = ("annotations", "data", "examples", "records")  # where a file has other lists too, such as its classes
_COLUMNS = tuple(name for name in names.TOKENS if name not in _RECORD_LISTS)


def is_json(text: str, suffix: str) -> bool:
    """Tell JSON by a file's suffix, or by how its text starts."""
    return suffix in JSON_SUFFIXES or bool(_START.match(text))


def read_json(text: str, options: ReadOptions, pattern: str) -> ParsedCorpus:
    """Read JSON Lines, or one JSON value that holds the records."""
    records = list(_values(text, 0, len(text)))
    kind, unit = "JSON Lines", "line"
    if len(records) == 1 and (inner := records_within(records[0][1])) is not None:
        kind = "JSON"
        if inner is records[0][1] and "\n" in text.strip():
            records = list(_values(text, next(_VALUE_START.finditer(text)).end(), text.rindex("]")))
        else:
            records, unit = list(enumerate(inner, 1)), "record"
    with counted_in(unit):
        parsed = read_records(records, kind, options, pattern)
    parsed.unit = unit
    return parsed


def _values(text: str, position: int, end: int) -> Iterator[tuple[int, Any]]:
    """Parse each JSON value between two positions, and give it with the line where it starts."""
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


def records_within(value: Any) -> list[Any] | None:
    """Find the records in a file's only value. None if that value is itself a record."""
    if isinstance(value, list):
        first = value[0] if len(value) == 2 else None  # of [text, annotation] or [tokens, labels]
        is_pair = isinstance(first, str) or (_holds(first, str) and not _holds(first, dict | list))
        return None if is_pair else value
    if not isinstance(value, dict) or any(named.recognises(value) for named in record_formats()):
        return None
    nested = {key: item for key, item in value.items() if _holds(item, list | dict)}
    if names.matching([key for key in value if key not in nested], names.TOKENS):
        return None
    if len(nested) == 1:  # {"data": [record, ...]}
        is_spans = looks_like_spans(*nested.values())
        return None if is_spans else next(iter(nested.values()))
    if len({len(column) for column in nested.values()}) == 1 and names.matching(list(nested), _COLUMNS):
        return [dict(zip(nested, row, strict=True)) for row in zip(*nested.values(), strict=True)]
    return next((nested[key] for key in _RECORD_LISTS if key in nested), None)


def _holds(value: Any, kind: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, kind) for item in value)
