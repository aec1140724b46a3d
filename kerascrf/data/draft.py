"""What a format's reader hands back: sentences whose labels are still as the file wrote them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from sys import intern
from typing import NamedTuple

from kerascrf.data.corpus import Problem


class Fault(Exception):
    """A broken file. `read` adds the file's name and raises it as a KerasCRFError."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line
        self.unit = "line"


@contextmanager
def counted_in(unit: str) -> Iterator[None]:
    """Say that the faults of this block count records or rows, where a file has no lines to speak of."""
    try:
        yield
    except Fault as fault:
        fault.unit = unit
        raise


class Row(NamedTuple):
    tokens: list[str]
    labels: list[str]
    lines: Sequence[int]  # the line of each token, or one line for them all
    document: int | None = None
    text: str | None = None  # the raw text of a record with character spans

    def line(self, position: int) -> int:
        return self.lines[min(position, len(self.lines) - 1)]


@dataclass
class Draft:
    description: str
    rows: list[Row]
    problems: list[Problem] = field(default_factory=list)
    scheme: str | None = None  # set where the reader made the labels itself
    label_names: list[str] = field(default_factory=list)  # of integer labels, where the file has them
    unit: str = "line"


def pair(tokens: list[str], labels: list[str], line: int) -> Row:
    """The row of a sentence that is written on one line, or in one record."""
    if len(tokens) != len(labels):
        raise Fault(f"the tokens number {len(tokens)} and the labels {len(labels)}. Give each token one label.", line)
    if "" in tokens:
        raise Fault(f"token {tokens.index('') + 1} is empty. Write it, or remove it with its label.", line)
    if "" in labels:
        raise Fault(f"label {labels.index('') + 1} is empty. Give each token a label, O outside entities.", line)
    return Row(list(map(intern, tokens)), list(map(intern, labels)), [line])  # to save memory
