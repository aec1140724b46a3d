"""Spreadsheets with a sentence a row, whose cells hold lists: as JSON, as pandas writes them, or between spaces."""

import ast
import json
import re
from typing import Any

from kerascrf.data.draft import Draft, Fault
from kerascrf.data.formats.grid import Grid, trim
from kerascrf.data.formats.layout import Layout
from kerascrf.data.formats.records import read_records, split_words
from kerascrf.data.options import ReadOptions
from kerascrf.terminal import quote

# An item of a list: the inside of a string without escapes, or else the item as it is written.
_ITEM = re.compile(r"""'([^'\\\0\n]+)'|('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,]+)""")


def holds_sentences(grid: Grid, layout: Layout) -> bool:
    rows = [cells for cells in grid.sample if len(cells) > max(layout.token, layout.label)]
    return 2 * sum(_is_sentence(cells[layout.token], cells[layout.label]) for cells in rows) > len(rows)


def _is_sentence(tokens: str, labels: str) -> bool:
    count = len(split_words(labels))
    return _is_list(labels) or count > 1 < len(split_words(tokens)) or count == len(tokens) > 2


def read_sentence_rows(grid: Grid, layout: Layout, options: ReadOptions, pattern: str) -> Draft:
    records = []
    for number, cells in grid.rows():
        if trim(cells):
            text, labels = ((cells + [""] * len(layout.header))[column] for column in (layout.token, layout.label))
            value = _parse(labels, number)
            listed = _is_list(text) and text.strip()[1] in "'\"]"
            records.append((number, {"text": _parse(text, number) if listed else text, "labels": value}))
    plain = ReadOptions(span_offsets=options.span_offsets)
    draft = read_records(records, "a table with a sentence a row", plain, pattern, name_keys=False)
    draft.description += f", in {layout.title(layout.token)} and {layout.title(layout.label)}"
    return draft


def _is_list(cell: str) -> bool:
    return cell.strip().startswith("[") and cell.strip().endswith("]")


def _parse(cell: str, line: int) -> Any:
    if not _is_list(cell):
        return cell or None
    inside = cell.strip()[1:-1].strip()
    try:
        if inside.startswith(("{", "[", "(")):
            return json.loads(cell) if '"' in inside[:3] else ast.literal_eval(cell.strip())
        return [bare or _item(written) for bare, written in _ITEM.findall(inside)]  # NumPy writes no commas
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise Fault(f"{quote(cell)} is not a well-formed list. Write it as JSON.", line) from None


def _item(written: str) -> str:
    if written[0] not in "'\"":
        return written
    return json.loads(written) if written[0] == '"' and "\\x" not in written else ast.literal_eval(written)
