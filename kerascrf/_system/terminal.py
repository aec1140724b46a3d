"""Showing users' text in a terminal: harmless, short and aligned."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence

# Control characters, line separators, overrides of the writing direction, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ERROR_CHARS = 200


def printable(text: str) -> str:
    """Replace each character that a terminal would obey with its escape, such as `\\x1b`."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def quote(value: object, limit: int = 60) -> str:
    """Format a user's value for a message: printable, in quotes, and cut short after `limit` characters."""
    text = str(value)
    ellipsis = "…" if len(text) > limit else ""
    return f"'{printable(text[:limit])}{ellipsis}'"


def argument(path: os.PathLike[str] | str) -> str:
    """Quote a path for this system's shell, to stand in a command that the user is to copy."""
    return printable(subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(os.fspath(path)))


def show(text: str) -> None:
    """Print, with an escape for each character that standard output's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def first_line(error: BaseException) -> str:
    """Give the first line of a library's error, short and without its full stop, to stand inside a message."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0][:_ERROR_CHARS].rstrip(".")


def table(rows: Sequence[Sequence[object]]) -> str:
    """Lay out rows as aligned lines, with the first column to the left and the others to the right.

    Each cell is made printable, and measured by its width on a terminal, where a Chinese character takes two columns.
    """
    from prettytable import PrettyTable  # here, since its tables of widths are slow to load and `tag` needs none

    if not rows:
        return ""
    layout = PrettyTable(header=False, border=False, align="r", padding_width=1)
    layout.add_rows([[printable(str(cell)) for cell in row] for row in rows])
    layout.align[layout.field_names[0]] = "l"
    return "\n".join(line.removeprefix(" ").rstrip() for line in layout.get_string().split("\n"))
