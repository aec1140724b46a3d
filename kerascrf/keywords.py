"""Wording messages for whoever reads them: with flags on the command line, and with keywords in Python.

Every message is written once, with flags, as in "Give --scheme plain". Unless a command is running, `KerasCRFError`
and the package's log pass it through `as_keywords`, which makes that "Give `scheme="plain"`". For this to work:

- Put users' text through `quote`, and a command in backticks, or after a colon at the end of the message.
- Let a flag's value be a number, one of its choices, or else a word before a punctuation mark or "or".
"""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cache

# The keywords of the public functions that are no settings, with their types.
_FUNCTION_KEYWORDS = {
    "config": str,
    "count": int,
    "folds": int,
    "html": str,
    "keep_junk": bool,
    "labelled": str,
    "min_confidence": float,
    "out": str,
    "resume": bool,
    "robustness": bool,
    "rules": str,
    "text_column": str,
    "threads": int,
}

# Users' text may hold quotes of its own, so it runs on to the last closing quote before the next opening one.
_QUOTED = r"(?<!\w)'.*?'(?!\w)(?:(?:(?!\s').)*'(?!\w))?"
_COMMAND = r"`.*?`|: (?:kerascrf|pip|python|tensorboard) .*"
_FLAG = r"(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)(?=[.,:;)]*(?:\s|$))"
_QUOTED_COMMAND_OR_FLAG = re.compile(f"{_QUOTED}|{_COMMAND}|{_FLAG}")
_NEXT_WORD = re.compile(r" (?P<word>[^\s'`]+?)(?=(?P<end>[.,:;)]+(?:\s|$)| or |$)|\s)")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e-?\d+)?")
_CLOSING_WORDS = ("again", "alone", "first", "instead", "out", "too")  # prose, as in "Give --dev too."

_on_command_line = False  # no context variable, since it must hold in every thread


@dataclass(frozen=True)
class _Keyword:
    """What values a keyword takes."""

    kind: type
    choices: Sequence[str] = ()


@contextmanager
def command_line(is_running: bool = True) -> Iterator[None]:
    """Leave the flags in all messages during the block, since a command is running."""
    global _on_command_line
    before, _on_command_line = _on_command_line, is_running
    try:
        yield
    finally:
        _on_command_line = before


def on_command_line() -> bool:
    """Tell whether a command is running, and not a Python caller's own program."""
    return _on_command_line


def for_reader(message: str) -> str:
    """Give a message as it is on the command line, and with keywords for its flags in Python."""
    return message if _on_command_line or "--" not in message else as_keywords(message)


def as_keywords(message: str) -> str:
    """Rewrite each flag of a message, with its value if it has one, as the keyword argument that does the same.

    Quoted text, commands to copy, and flags that have no keyword stay as they are.
    """
    pieces, done = [], 0
    for match in _QUOTED_COMMAND_OR_FLAG.finditer(message):
        name = (match["name"] or "").replace("-", "_")
        is_negated = name.startswith("no_")
        name = name.removeprefix("no_")
        keyword = _keywords().get(name)
        if not keyword or match.start() < done:
            continue
        pieces.append(message[done : match.start()])
        done = match.end()
        following = _NEXT_WORD.match(message, done)
        if keyword.kind is bool:
            pieces.append(f"`{name}={not is_negated}`")
        elif following and (value := _as_value(following, keyword)):
            pieces.append(f"`{name}={value}`")
            done = following.end()
        else:
            pieces.append(f"`{name}`")
    return "".join([*pieces, message[done:]])


def _as_value(following: re.Match[str], keyword: _Keyword) -> str | None:
    """Write the word after a flag as a Python literal, or give None if it is the sentence going on."""
    word = following["word"]
    if _NUMBER.fullmatch(word):
        return word
    if keyword.kind in (int, float):
        return None
    if keyword.choices:
        is_value = word in keyword.choices
    else:
        is_value = following["end"] is not None and word not in _CLOSING_WORDS
    escaped = word.replace('"', r"\"")
    return f'"{escaped}"' if is_value else None


@cache
def _keywords() -> dict[str, _Keyword]:
    """Give every keyword that a flag stands for, by name."""
    from kerascrf.settings import Settings, value_type  # here, since the settings import this module through the errors

    settings = {each.name: _Keyword(value_type(each), each.metadata.get("choices", ())) for each in fields(Settings)}
    return {name: _Keyword(kind) for name, kind in _FUNCTION_KEYWORDS.items()} | settings


class _Rewording(logging.Handler):
    """Words each record of the package's log for its reader, before the handlers that show it.

    A logger's own filter would not do, since it never sees the records of the loggers below it.
    """

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        reworded = for_reader(message)
        if reworded != message:
            record.msg, record.args = reworded, ()
        # Python shows a warning by itself only if it finds no handler at all, and this one should not count.
        is_shown = _log.handlers != [self] or (_log.propagate and logging.root.handlers)
        if not is_shown and logging.lastResort and record.levelno >= logging.lastResort.level:
            logging.lastResort.handle(record)


REWORDING = _Rewording()  # it must be the first of the log's handlers
_log = logging.getLogger("kerascrf")
_log.addHandler(REWORDING)
