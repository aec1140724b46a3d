"""The rows of a column file that hold tokens, told from comments and marks, and mended where they are irregular."""

import re
from array import array
from dataclasses import dataclass, field
from sys import intern

import numpy as np

from kerascrf.data.draft import Fault
from kerascrf.data.formats.cells import Cells
from kerascrf.data.formats.grid import DELIMITERS, DOCSTART, Grid, Part, trim
from kerascrf.data.formats.layout import NO_WORD, Layout
from kerascrf.data.spelling import UNKNOWN_MARK, is_span_label
from kerascrf.terminal import quote

_SETTING = re.compile(r"# *[\w.]+ += ")
_USUAL_COMMENTS = ("# sent_id = ", "# text = ")  # above every sentence of a treebank, and so passed over in bulk
_LARGE = 2**24  # characters; beyond it equal cells share one string, which saves memory and costs time


@dataclass
class Table:
    """The tokens of a whole file, not yet cut into sentences."""

    columns: dict[int, list[str]]  # those that the layout uses, by their index
    lines: "array[int]" = field(default_factory=lambda: array("i"))
    gaps: list[int] = field(default_factory=list)  # the index of the token after each blank row or repeated header
    documents: list[int] = field(default_factory=list)  # and after each mark of a new document


class Gatherer:
    def __init__(self, grid: Grid, layout: Layout) -> None:
        self.grid, self.layout, self.width = grid, layout, len(layout.header)
        self.header = trim(list(grid.header))
        self.seen = {UNKNOWN_MARK, *layout.labels}  # the labels so far
        used = (layout.token, layout.label, layout.sentence, layout.position, layout.document)
        self.table = Table({column: [] for column in used if column is not None})

    def gather(self) -> Table:
        for part in self.grid.parts(self.width):
            self._add(part)
        return self.table

    def _add(self, part: Part) -> None:
        """Take the plain rows all at once, and then put each of the others in its place among them."""
        table, cells, before = self.table, part.cells, len(self.table.lines)
        plain_rows = ~self._doubtful(cells)  # [rows]
        plain = cells.is_row.copy()  # [lines]
        plain[plain] = plain_rows
        table.lines.frombytes(part.numbers[plain].astype(np.intc).tobytes())
        for column, values in table.columns.items():
            strings = cells.column(column).strings(plain_rows)
            values += map(intern, strings) if len(self.grid.text) > _LARGE else strings
        self.seen.update(table.columns[self.layout.label][before:])

        ignored = np.any([cells.lines.starts_with(comment) for comment in _USUAL_COMMENTS], axis=0)
        others, inserted = np.flatnonzero(~(plain | ignored)), 0
        indices = (before + np.cumsum(plain)[others]).tolist()
        for index, number, row in zip(indices, part.numbers[others].tolist(), part.rows(others), strict=True):
            inserted += self._place(row, number, index + inserted)

    def _doubtful(self, cells: Cells) -> np.ndarray:
        """A mask of the rows in which `_place` might find anything but a token and its label as they stand."""
        first, token, label = map(cells.column, (0, self.layout.token, self.layout.label))
        masks = [token.empty_or_padded(), label.empty_or_padded(), first.starts_with("#"), token.starts_with(DOCSTART)]
        if title := self.grid.header and self.grid.header[self.layout.label]:  # the header may come again
            masks.append(label.starts_with(title))
        if self.layout.conllu:
            masks += [label.starts_with("_"), ~first.only_digits()]
        return np.any(masks, axis=0)

    def _place(self, cells: list[str], number: int, index: int) -> bool:
        """Enter a row before the token at `index`, and say whether it is itself a token."""
        table, layout, filled = self.table, self.layout, trim(cells)
        if not filled or filled == self.header:
            table.gaps.append(index)
        elif filled[0].startswith("#") and self._is_comment(filled):
            if "newdoc" in "".join(filled[:2])[:8]:
                table.documents.append(index)
        elif DOCSTART in filled[: layout.token + 1]:
            table.documents.append(index)
        elif not (layout.conllu and NO_WORD.fullmatch(filled[0])):
            cells = self._checked(cells, number)
            for column, values in table.columns.items():
                values.insert(index, cells[column].strip() or cells[column])  # a token may be a space
            table.lines.insert(index, number)
            self.seen.add(table.columns[layout.label][index])
            return True
        return False

    def _is_label(self, cell: str) -> bool:
        return cell in self.seen or is_span_label(cell)

    def _is_comment(self, cells: list[str]) -> bool:
        """Tell a comment from the row of a token such as # or #launch."""
        line = self.grid.delimiter.join(cells).rstrip()
        if _SETTING.match(line):
            return True
        if len(cells) == 1:  # a lone #launch has lost its label
            return self.layout.token > 0 or "##" in line or (" " in line and not self._is_label(line.split()[-1]))
        label = cells[min(self.layout.label, len(cells) - 1)].strip()
        if len(cells) == self.width:
            plain_tag = (
                label == label.upper() and not label.isdecimal() and not all(map(is_span_label, self.layout.labels))
            )
            if self.grid.delimiter != " " or plain_tag:
                return False
        return not self._is_label(label) and (cells[0] == "#" or " " in cells[0] or len(cells) > self.width)

    def _checked(self, cells: list[str], number: int) -> list[str]:
        if len(cells) != self.width:
            cells = self._mend(trim(cells), self.grid.lines[number - 1])
        if fault := self._fault(cells):
            raise Fault(f"{quote(self.grid.lines[number - 1])} {fault}", number)
        return cells

    def _fault(self, cells: list[str]) -> str | None:
        layout = self.layout
        if len(cells) > self.width:
            remedy = f"Remove the extra cell, or quote a token that holds {DELIMITERS[self.grid.delimiter]}."
            if self.grid.delimiter == " ":
                remedy = "Remove the extra word, or part the columns with tabs if a token holds a space."
            return f"has {len(cells)} columns, and the other rows {self.width}. {remedy}"
        if max(layout.token, layout.label) < len(cells) < self.width:
            return f"has only {len(cells)} of the {self.width} columns. Fill in the row."
        if len(cells) < self.width or cells[layout.label].strip() in layout.blanks:
            return f"has no label in {layout.title(layout.label)}. Give every token a label, O outside entities."
        if not cells[layout.token]:
            return "has a label but no token. Write the token, or remove the row."
        return None

    def _mend(self, cells: list[str], line: str) -> list[str]:
        """Split a row of the wrong width in other ways, and take one only if it puts a known label in its column."""
        attempts = [re.split(gap, line.strip(" \t")) for gap in (" *\t[ \t]*", "[ \t]+")]
        if line.startswith(" ") and self.layout.token == 0 and "\t" not in line:
            attempts.append([" ", *line.split()])  # the token is a space, as in corpora of characters
        if self.grid.delimiter != " ":
            attempts.insert(0, cells + [""] * (self.width - len(cells)))
        fitting = (row for row in attempts if len(row) == self.width and self._is_label(row[self.layout.label].strip()))
        return next(fitting, cells)
