"""Lines as rows of cells: the delimiter, the quoting and the header of a column file or a spreadsheet."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, repeat
from operator import add
from typing import NamedTuple

import numpy as np

from kerascrf.data.draft import Fault
from kerascrf.data.formats import names
from kerascrf.data.formats.cells import Cells
from kerascrf.data.formats.text import MAX_BYTES, SAMPLE_LINES, first_lines
from kerascrf.data.options import ReadOptions

Rows = Iterator[tuple[int, list[str]]]  # a line number, and its cells
DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons", " ": "spaces", "|": "bars"}
DOCSTART = "-DOCSTART-"
UNCLOSED = 'a quotation mark is not closed where its cell ends. Write a token that is one quotation mark as """".'
_TITLE_LINES = 30  # how far down a header is looked for
_PART = re.compile(r"(.{0,131072}[^\n]*)\n?", re.DOTALL)  # whole lines, few enough to stay in the processor's cache
_QUOTED = re.compile(r'"(?:[^"]|"")*"')


class Part(NamedTuple):
    """Some thousands of a grid's rows."""

    cells: Cells  # with a line for each row
    numbers: np.ndarray  # the line of the file on which each starts
    rows: Callable[[np.ndarray], Iterable[list[str]]]  # all the cells of those at some indices


@dataclass(frozen=True)
class Grid:
    text: str
    delimiter: str  # a space stands for any run of white space
    quoted: bool  # as spreadsheets quote
    start: int = 0  # the lines to pass over: a title and the header
    header: tuple[str, ...] = ()

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def body(self) -> Iterator[str]:
        """The lines below the header."""
        return chain.from_iterable(text.split("\n") for text in self._texts())

    def rows(self) -> Rows:
        return self._unquote() if self.quoted else enumerate(self._split(self.body()), self.start + 1)

    def parts(self, width: int) -> Iterator[Part]:
        """The same rows as `rows` gives, for reading those of `width` cells by the column."""
        if self.quoted:
            rows = self._unquote()
            while batch := list(islice(rows, 2000)):
                yield _unquoted_part(batch, width)
            return
        number = self.start + 1
        for text in self._texts():
            part = self._split_part(Cells(text, self.delimiter, width), number)
            yield part
            number += len(part.numbers)

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first rows without their trailing empty cells, leaving out those that may be comments or marks."""
        rows = [trim(list(map(str.strip, cells))) for _, cells in islice(self.rows(), SAMPLE_LINES)]
        rows = [cells for cells in rows if DOCSTART not in cells and tuple(cells) != (self.header or None)]
        plain = [cells for cells in rows if not (cells and cells[0].startswith("#"))]
        return plain if any(plain) else rows

    def _texts(self) -> Iterator[str]:
        above = sum(len(line[0]) for line in islice(re.finditer(r".*\n?", self.text), self.start))
        return (part[1] for part in _PART.finditer(self.text, above))

    def _split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return map(str.split, lines, repeat(self.delimiter.strip(" ") or None))

    def _split_part(self, cells: Cells, number: int) -> Part:
        numbers = number + np.arange(len(cells.is_row))
        return Part(cells, numbers, lambda chosen: self._split(cells.lines.strings(chosen)))

    def _unquote(self) -> Rows:
        csv.field_size_limit(MAX_BYTES)
        reader = csv.reader(
            map(add, self.body(), repeat("\n")), delimiter=self.delimiter, skipinitialspace=True, strict=True
        )
        number = self.start + 1
        try:
            for cells in reader:
                yield number, cells
                number = self.start + reader.line_num + 1
        except csv.Error:
            raise Fault(UNCLOSED, number) from None


def _unquoted_part(batch: list[tuple[int, list[str]]], width: int) -> Part:
    """Write the rows between tabs. One with a tab or a line break in a cell comes out too wide, and so is no row."""
    numbers, rows = zip(*batch, strict=True)
    text = "\n".join(["\t".join(cells).replace("\n", "\t") if len(cells) == width else "" for cells in rows])
    return Part(Cells(text, "\t", width), np.array(numbers), lambda chosen: [rows[index] for index in chosen])


def trim(cells: list[str]) -> list[str]:
    """The cells without the empty ones at the end."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def as_grid(text: str, options: ReadOptions) -> Grid:
    lines = first_lines(text)
    if header := find_header(lines, options):
        grid = replace(header, text=text)
    else:
        start = int(bool(re.match("sep=.$", lines[0])))  # Excel's hint
        filled = [line for line in lines[start:] if line.strip() and not line.startswith("#")] or lines[:9]
        tabbed = [line for line in filled if "\t" in line.strip()]
        filled = tabbed if 2 * len(tabbed) >= len(filled) else filled  # there, a line without a tab is the odd one
        evenness = {mark: _evenness(filled, mark) for mark in ("\t,;" if options.format == "csv" else DELIMITERS)}
        delimiter = max(evenness, key=evenness.__getitem__)
        grid = Grid(text, delimiter if evenness[delimiter] else " ", False, start)
    quoted = grid.delimiter in ",;" or (grid.delimiter != " " and _saved_by_spreadsheet(grid))
    return replace(grid, quoted=quoted)


def find_header(lines: list[str], options: ReadOptions) -> Grid | None:
    """The grid whose header, near the top, names a column of tokens, and one of labels or of sentences."""
    tokens = (*names.TOKENS, *[names.fold(options.token_column)] * options.token_column.isidentifier())
    labels = (*names.LABELS, *[names.fold(options.label_column)] * options.label_column.isidentifier())
    top = [(number, line) for number, line in enumerate(lines[:_TITLE_LINES], 1) if line.strip() and len(line) < 5000]
    for delimiter in "\t,;| ":
        # Spaces also part the words of titles, so such a header is the first line and as wide as the next.
        for number, line in [entry for entry in top if entry[1][0] != "#"][:1] if delimiter == " " else top:
            cells = _cells(line, delimiter)
            if delimiter == " " and len(cells) != len(" ".join(lines[number : number + 1]).split()):
                continue
            named = {names.fold(cell) for cell in cells}
            others = named.intersection(labels) or (
                named.intersection(names.WORD) and named.intersection(names.SENTENCE)
            )
            if named.intersection(tokens) and others and not line.startswith("# ") and "O" not in cells:
                return Grid("\n".join(lines), delimiter, False, number, tuple(cell.strip() for cell in cells))
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    if '"' not in line:
        return line.split(delimiter)
    if delimiter == "\t":
        return [cell.strip('"') or cell for cell in line.split(delimiter)]
    return trim(next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)))


def _evenness(lines: list[str], delimiter: str) -> int:
    """How many lines the delimiter cuts into the commonest number of cells, if that is two or more."""
    rows = (trim(_cells(line, delimiter)) for line in lines if delimiter in line or delimiter == " ")
    return max(Counter(len(cells) for cells in rows if len(cells) - cells.count("") > 1).values(), default=0)


def _saved_by_spreadsheet(grid: Grid) -> bool:
    """Whether quotation marks quote cells, as in a spreadsheet's TSV, or are tokens, as in a column file."""
    if '"' not in grid.text:
        return False
    needed = False
    for line in grid.body():
        if '"' in line:
            cells = line.split(grid.delimiter)
            marked = [cell for cell in cells if '"' in cell]
            if not all(map(_QUOTED.fullmatch, marked)):
                return False
            if len(marked) > 1:  # no column file has a label in quotation marks
                return True
            needed = needed or '"' in marked[0][1:-1] or "," in marked[0]
    return needed
