"""Spreadsheets with a sentence a row, whose cells hold lists: as JSON, as pandas writes them, or between spaces."""

import ast
import json
import re
from dataclasses import replace
from typing import Any

from kerascrf._system.terminal import quote
from kerascrf.data.draft import Draft, Fault
from kerascrf.data.formats import names
from kerascrf.data.formats.fields import split_words
from kerascrf.data.formats.grid import JSON_CELL, Grid, trim
from kerascrf.data.formats.layout import Layout
from kerascrf.data.formats.records import read_records
from kerascrf.data.options import ReadOptions

# An item of a list: the inside of a string without escapes, or else the item as it is written.
_ITEM = re.compile(r"""'([^'\\\0\n]+)'|('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,]+)""")

_LIST_START = re.compile(r"""\[\s*(?:[{[('"]|-?[0-9]+[\s,\]]|\]$)""")
_CONTAINER = "a table with a sentence a row"


def holds_lists(grid: Grid) -> bool:
    """Whether most of the filled cells in some column are lists."""
    for column in range(len(grid.header)):
        cells = [row[column] for row in grid.sample if len(row) > column and row[column]]
        if 2 * sum(map(_is_list, cells)) > len(cells):
            return True
    return grid.quoted and JSON_CELL in grid.text  # the first rows may not have been annotated


def read_list_rows(grid: Grid, options: ReadOptions, pattern: str) -> Draft:
    """Read each row as a record, with the header's names for its keys."""
    keys = [name or f"column {number}" for number, name in enumerate(grid.header, 1)]
    records = []
    for number, cells in grid.rows():
        if len(trim(cells)) > len(keys):
            remedy = "Put quotation marks around each cell that holds a list."
            raise Fault(f"the row has {len(cells)} cells, and the header {len(keys)}. {remedy}", number)
        if trim(cells) and tuple(map(str.strip, cells)) != grid.header:
            fields = {key: _value(cell, key, number) for key, cell in zip(keys, cells, strict=False)}
            records.append((number, fields))
    return read_records(records, _CONTAINER, options, pattern)


def holds_sentences(grid: Grid, layout: Layout) -> bool:
    rows = [cells for cells in grid.sample if len(cells) > max(layout.token, layout.label)]
    return 2 * sum(_is_sentence(cells[layout.token], cells[layout.label]) for cells in rows) > len(rows)


def _is_sentence(tokens: str, labels: str) -> bool:
    count = len(split_words(labels))
    is_bracketed = _is_bracketed(labels) and len(tokens) > 1
    return is_bracketed or _is_list(labels) or count > 1 < len(split_words(tokens)) or count == len(tokens) > 2


def read_sentence_rows(grid: Grid, layout: Layout, options: ReadOptions, pattern: str) -> Draft:
    """Read the two columns that the layout has chosen."""
    text_key, labels_key = layout.title(layout.token), layout.title(layout.label)
    records = []
    for number, cells in grid.rows():
        if trim(cells):
            text, labels = ((cells + [""] * len(layout.header))[column] for column in (layout.token, layout.label))
            value = _parse(labels, number) if _is_bracketed(labels) else labels or None
            records.append((number, {text_key: _value(text, "text", number), labels_key: value}))
    chosen = replace(options, token_column=text_key, label_column=labels_key)
    return read_records(records, _CONTAINER, chosen, pattern)


def _is_bracketed(cell: str) -> bool:
    return cell.strip().startswith("[") and cell.strip().endswith("]")


def _is_list(cell: str) -> bool:
    return _is_bracketed(cell) and bool(_LIST_START.match(cell.strip()))


def _value(cell: str, key: str, line: int) -> Any:
    """The list in a cell, or else its text. A text such as '[1] See above [2]' is in brackets too."""
    if not _is_bracketed(cell):
        return cell or None
    if names.matching([key], names.LABELS):
        return _parse(cell, line)
    if cell.strip()[1:].lstrip()[0] in "'\"{]" or (_is_list(cell) and "]" not in cell.strip()[:-1]):
        return _parse(cell, line)
    return cell


def _parse(cell: str, line: int) -> Any:
    inside = cell.strip()[1:-1].strip()
    try:
        if inside.startswith(("{", "[", "(")):
            is_json = inside.lstrip("{[ \n").startswith('"') and not inside.startswith("(")
            return json.loads(cell) if is_json else ast.literal_eval(cell.strip())
        return [bare or _item(written) for bare, written in _ITEM.findall(inside)]  # NumPy writes no commas
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise Fault(f"{quote(cell)} is not a well-formed list. Write it as JSON.", line) from None


def _item(written: str) -> str:
    if written[0] not in "'\"":
        return written
    return json.loads(written) if written[0] == '"' and "\\x" not in written else ast.literal_eval(written)
