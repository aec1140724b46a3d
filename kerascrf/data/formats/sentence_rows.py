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

_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,]+""")


def holds_sentences(grid: Grid, layout: Layout) -> bool:
    rows = [cells for cells in grid.sample() if len(cells) > max(layout.token, layout.label)]
    lists = sum(
        _is_list(cells[layout.label])
        or len(split_words(cells[layout.label])) > 1 < len(split_words(cells[layout.token]))
        or len(split_words(cells[layout.label])) == len(cells[layout.token]) > 2
        for cells in rows
    )
    return 2 * lists > len(rows)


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
        # Item by item, since NumPy writes no commas.
        return [
            json.loads(item)
            if item[0] == '"' and "\\x" not in item
            else ast.literal_eval(item)
            if item[0] in "'\""
            else item
            for item in _ITEM.findall(inside)
        ]
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise Fault(f"{quote(cell)} is not a well-formed list. Write it as JSON.", line) from None
