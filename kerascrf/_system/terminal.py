"""Showing users' text in a terminal: harmless, short and aligned."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence

from wcwidth import wcswidth

# Control characters, line separators, overrides of the writing direction, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with each character that a terminal would obey written as its escape, such as `\\x1b`."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def quote(value: object, limit: int = 60) -> str:
    """A user's value as it stands in a message: printable, in quotes, and cut short if it is long."""
    text = str(value)
    return f"'{printable(text[:limit])}{'…' * (len(text) > limit)}'"


def argument(path: os.PathLike[str] | str) -> str:
    """A path as it stands in a command that the user is to copy."""
    return printable(subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(os.fspath(path)))


def show(text: str) -> None:
    """Print, with an escape for each character that standard output's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def first_line(error: BaseException) -> str:
    """Libraries explain themselves over many lines, and a message has room for one."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")


def table(rows: Sequence[Sequence[object]]) -> str:
    """Rows as aligned lines, with the first column to the left and the others to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(wcswidth, column)) for column in zip(*cells, strict=True)]
    lines = []
    for first, *rest in cells:
        numbers = (" " * (width - wcswidth(cell)) + cell for cell, width in zip(rest, widths[1:], strict=True))
        lines.append("  ".join([first + " " * (widths[0] - wcswidth(first)), *numbers]).rstrip())
    return "\n".join(lines)
