"""Gathering the rows of a column file into sentences: comments, document marks and irregular rows."""

import re
from itertools import chain
from sys import intern

from kerascrf.data.draft import Fault, Row
from kerascrf.data.formats.grid import DELIMITERS, DOCSTART, Grid, Rows, trim
from kerascrf.data.formats.layout import Layout
from kerascrf.data.spelling import UNKNOWN_MARK, is_span_label
from kerascrf.terminal import quote

_SETTING = re.compile(r"# *[\w.]+ += ")
_MARKS = {"", "#", DOCSTART}  # a row with one of these for its token needs a closer look
_LARGE = 2**24  # characters; beyond it equal tokens share one string, which saves memory and costs time


class Gatherer:
    def __init__(self, grid: Grid, layout: Layout) -> None:
        self.grid, self.layout, self.width = grid, layout, len(layout.header)
        self.seen: dict[str, str] = {}  # the labels so far, so that equal labels share one string

    def gather(self, rows: Rows) -> list[Row]:
        """A regular row with a label that was seen before takes the short way through this loop."""
        width, token_at, label_at, seen = self.width, self.layout.token, self.layout.label, self.seen
        sentences, document, header = [], None, trim(list(self.grid.header))
        tokens: list[str] = []
        labels: list[str] = []
        lines: list[int] = []
        for number, cells in chain(rows, [(0, list[str]())]):
            if (
                len(cells) == width
                and (label := seen.get(cells[label_at]))
                and (token := cells[token_at].strip()) not in _MARKS
            ):
                tokens.append(token)
                labels.append(label)
                lines.append(number)
                continue
            if filled := cells and trim(cells):
                comment = filled[0].startswith("#") and self._is_comment(filled)
                new_document = "newdoc" in "".join(filled[:2])[:8] if comment else DOCSTART in filled[: token_at + 1]
                if not new_document and filled != header:
                    if not comment:
                        token, label = self._token_and_label(cells, number)
                        tokens.append(token)
                        labels.append(seen.setdefault(label, label))
                        lines.append(number)
                    continue
            if tokens:
                unbroken = range(lines[0], lines[-1] + 1)  # takes less memory than the list
                tokens = list(map(intern, tokens)) if len(self.grid.text) > _LARGE else tokens
                sentences.append(Row(tokens, labels, unbroken if len(unbroken) == len(lines) else lines, document))
                tokens, labels, lines = [], [], []
            if filled and new_document:
                document = (document or 0) + 1
        return sentences

    def _is_label(self, cell: str) -> bool:
        return cell == UNKNOWN_MARK or cell in self.seen or cell in self.layout.labels or is_span_label(cell)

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

    def _token_and_label(self, cells: list[str], number: int) -> tuple[str, str]:
        layout = self.layout
        if len(cells) != self.width:
            cells = self._mend(trim(cells), self.grid.lines[number - 1])
        if fault := self._fault(cells):
            raise Fault(f"{quote(self.grid.lines[number - 1])} {fault}", number)
        return cells[layout.token].strip() or cells[layout.token], cells[layout.label].strip()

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
