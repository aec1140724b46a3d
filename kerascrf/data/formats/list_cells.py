"""Parsing lists that were saved as strings: as JSON, or as Python, pandas or NumPy print them."""

import ast
import json
import re
from typing import Any

from kerascrf._system.terminal import quote
from kerascrf.data.formats import names
from kerascrf.data.parsed import Fault

# An item of a list: the inside of a string without escapes, or else the item as it is written.
_ITEM = re.compile(r"""'([^'\\\0\n]+)'|('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,]+)""")
_LIST_START = re.compile(r"""\[\s*(?:[{[('"]|-?[0-9]+[\s,\]]|\]$)""")


def is_bracketed(cell: str) -> bool:
    return cell.strip().startswith("[") and cell.strip().endswith("]")


def is_list(cell: str) -> bool:
    """Tell whether a cell is in brackets and starts as a list of strings, numbers or spans does."""
    return is_bracketed(cell) and bool(_LIST_START.match(cell.strip()))


def cell_value(cell: str, key: str, line: int) -> Any:
    """Parse the list in a cell, or else give its text. A text such as '[1] See above [2]' is in brackets too."""
    if not is_bracketed(cell):
        return cell or None
    inside = cell.strip()[1:-1].strip()
    starts_like_list = not inside or inside[0] in "'\"{]"
    is_flat_list = is_list(cell) and "]" not in inside
    if starts_like_list or is_flat_list or names.matching([key], names.LABELS):
        return parse_list(cell, line)
    return cell


def parse_list(cell: str, line: int) -> Any:
    """Parse a cell that is in brackets. Its numbers stay strings, unless they are inside spans."""
    inside = cell.strip()[1:-1].strip()
    try:
        if inside.startswith(("{", "[", "(")):
            is_json = inside.lstrip("{[ \n").startswith('"') and not inside.startswith("(")
            return json.loads(cell) if is_json else ast.literal_eval(cell.strip())
        return [bare or _unquote(written) for bare, written in _ITEM.findall(inside)]  # NumPy writes no commas
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise Fault(f"{quote(cell)} is not a well-formed list. Write it as JSON.", line) from None


def _unquote(written: str) -> str:
    if written[0] not in "'\"":
        return written
    return json.loads(written) if written[0] == '"' and "\\x" not in written else ast.literal_eval(written)
