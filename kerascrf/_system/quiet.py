"""Keeping what TensorFlow and the converter print off the terminal."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from functools import cache
from pathlib import Path
from typing import TextIO


@contextmanager
def messages_to(stream: TextIO) -> Iterator[None]:
    """Show this package's progress and warnings on `stream`, and nowhere else."""
    log = logging.getLogger("kerascrf")
    before = log.handlers, log.propagate, log.level
    log.handlers, log.propagate = [logging.StreamHandler(stream)], False
    log.setLevel(log.level or logging.INFO)
    try:
        yield
    finally:
        log.handlers, log.propagate = before[:2]
        log.setLevel(before[2])


@contextmanager
def libraries_to(path: Path) -> Iterator[TextIO]:
    """Append the process's standard error to a file, and give a stream that still reaches the user.

    TensorFlow's C++ writes to the descriptor itself, and some of it before any log level applies.
    """
    sys.stderr.flush()
    path.parent.mkdir(exist_ok=True)
    with ExitStack() as stack:
        original = stack.enter_context(
            os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace")
        )
        terminal = original if sys.stderr is sys.__stderr__ else sys.stderr
        os.dup2(stack.enter_context(path.open("ab")).fileno(), 2)
        stack.callback(os.dup2, original.fileno(), 2)
        stack.enter_context(redirect_stderr(_descriptor_2()))  # in a notebook or a Windows console, it is another
        stack.callback(sys.stderr.flush)
        stack.enter_context(messages_to(terminal))
        yield terminal


@cache
def _descriptor_2() -> TextIO:
    """It is never closed, since libraries keep the stream that they find when they load."""
    return open(2, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)
