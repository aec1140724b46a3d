"""Where the sentences and documents of a column file start: at its marks, and where its columns say."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import groupby, pairwise
from unicodedata import normalize

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Problem
from kerascrf.data.draft import Row
from kerascrf.data.formats.layout import Layout
from kerascrf.data.formats.token_rows import Table


def cut_into_sentences(table: Table, layout: Layout, problems: list[Problem]) -> list[Row]:
    tokens, labels, lines = table.tokens, table.labels, table.lines
    named = [] if layout.document is None else [index for index, _ in _changes(table.columns[layout.document])]
    breaks = table.gaps
    if layout.sentence is not None:
        breaks = list(_named_sentences(table, layout.sentence, named, problems)) or breaks
    elif layout.position is not None:
        breaks = breaks + _restarts(table.columns[layout.position])
    documents = sorted(table.documents + named)
    return [
        Row(tokens[start:end], labels[start:end], lines[start:end], bisect_right(documents, start) or None)
        for start, end in pairwise(sorted({0, *breaks, *documents, len(tokens)}))
    ]


def _named_sentences(table: Table, column: int, documents: list[int], problems: list[Problem]) -> Iterator[int]:
    """Where the column names a new sentence. The names may start again in each document."""
    for start, end in pairwise([0, *documents, len(table.lines)]):
        previous, finished = "", set()
        for index, name in _changes(table.columns[column][start:end]):
            if name in finished or (previous and name.isdecimal() != previous.isdecimal()):
                message = (
                    f"a sentence {quote(name)} starts after {quote(previous)}. Check its name and the rows' order."
                )
                problems.append(Problem(table.lines[start + index], "sentence order", message))
            finished.add(previous := name)
            yield start + index


def _changes(column: list[str]) -> Iterator[tuple[int, str]]:
    """Where the column takes a new name, and that name. An empty cell stands for the name above it."""
    index, previous = 0, ""
    for cell, run in groupby(column):
        if (name := _name(cell)) and name != previous:
            yield index, (previous := name)
        index += len(list(run))


def _restarts(column: list[str]) -> list[int]:
    """Where a count of tokens does not rise."""
    counts = {cell: int(_name(cell)[:9]) for cell in set(column) if _name(cell).isdecimal()}
    counted = (index for index, cell in enumerate(column) if cell in counts)
    return [below for above, below in pairwise(counted) if counts[column[below]] <= counts[column[above]]]


def _name(cell: str) -> str:
    return normalize("NFKC", cell).strip()
