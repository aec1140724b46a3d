"""Lines as rows of cells: the delimiter, the quoting and the header of a column file or a spreadsheet."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, repeat

from kerascrf.data.draft import Fault
from kerascrf.data.formats import names
from kerascrf.data.formats.text import MAX_BYTES, SAMPLE_LINES, first_lines
from kerascrf.data.options import ReadOptions

Rows = Iterator[tuple[int, list[str]]]  # a line number, and its cells
DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons", " ": "spaces", "|": "bars"}
DOCSTART = "-DOCSTART-"
_TITLE_LINES = 30  # how far down a header is looked for
_PART = re.compile(r"(.{0,50000}[^\n]*)\n?", re.DOTALL)
_QUOTED = re.compile(r'"(?:[^"]|"")*"')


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
        """The lines below the header. Splitting off a part at a time saves memory, and with it time."""
        parts = (part[1].split("\n") for part in _PART.finditer(self.text))
        return islice(chain.from_iterable(parts), self.start, None)

    def rows(self) -> Rows:
        body = self.body()
        if self.quoted:
            return self._unquote(body)
        return enumerate(map(str.split, body, repeat(self.delimiter.strip(" ") or None)), self.start + 1)

    def sample(self) -> list[list[str]]:
        """The first rows without their trailing empty cells, leaving out those that may be comments or marks."""
        rows = [trim([cell.strip() for cell in cells]) for _, cells in islice(self.rows(), SAMPLE_LINES)]
        rows = [cells for cells in rows if DOCSTART not in cells and tuple(cells) != (self.header or None)]
        plain = [cells for cells in rows if not (cells and cells[0].startswith("#"))]
        return plain if any(plain) else rows

    def _unquote(self, body: Iterator[str]) -> Rows:
        csv.field_size_limit(MAX_BYTES)
        reader = csv.reader(
            (line + "\n" for line in body), delimiter=self.delimiter, skipinitialspace=True, strict=True
        )
        number = self.start + 1
        try:
            for cells in reader:
                yield number, cells
                number = self.start + reader.line_num + 1
        except csv.Error:
            raise Fault(UNCLOSED, number) from None


UNCLOSED = 'a quotation mark is not closed where its cell ends. Write a token that is one quotation mark as """".'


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
        delimiter = max("\t,;" if options.format == "csv" else DELIMITERS, key=lambda mark: _evenness(filled, mark))
        grid = Grid(text, delimiter if _evenness(filled, delimiter) else " ", False, start)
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
    if delimiter == "\t" or '"' not in line:
        return [cell.strip('"') or cell for cell in line.split(delimiter)]
    return trim(next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)))


def _evenness(lines: list[str], delimiter: str) -> int:
    """How many lines the delimiter cuts into the commonest number of cells, if that is two or more."""
    rows = (trim(_cells(line, delimiter)) for line in lines)
    return max(Counter(len(cells) for cells in rows if sum(map(bool, cells)) > 1).values(), default=0)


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
