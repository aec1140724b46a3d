"""A token a row: column files in their dialects, CoNLL-U, and spreadsheets."""

from collections.abc import Sequence
from dataclasses import replace

from kerascrf.data.corpus import Problem
from kerascrf.data.draft import Draft, Fault
from kerascrf.data.formats import names
from kerascrf.data.formats.breaks import cut_into_sentences
from kerascrf.data.formats.grid import DELIMITERS, UNCLOSED, Grid, as_grid, trim
from kerascrf.data.formats.layout import Layout, lay_out
from kerascrf.data.formats.sentence_rows import holds_sentences, read_sentence_rows
from kerascrf.data.formats.token_rows import Gatherer
from kerascrf.data.options import ReadOptions
from kerascrf.data.spelling import is_span_label
from kerascrf.terminal import quote

_SPREADSHEET_ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#ERROR!", "#N/A", "#DIV/0!", "#NUM!"}


def read_columns(text: str, options: ReadOptions, pattern: str) -> Draft:
    grid = as_grid(text, options)
    layout = lay_out(grid, options)
    if holds_sentences(grid, layout):
        return read_sentence_rows(grid, layout, options, pattern)
    problems: list[Problem] = []
    if not grid.header and (header := _unusual_header(grid, layout)):
        grid = header
        layout = lay_out(grid, options)
        problems.append(Problem(grid.start, "header", f"{quote(' '.join(grid.header))} is taken for a header."))
    table = Gatherer(grid, layout).gather()
    if grid.quoted:
        _check_cells(table.columns[layout.token], table.lines, problems)
    sentences = cut_into_sentences(table, layout, problems)
    if len(sentences) == 1 and len(sentences[0].tokens) > (20 if grid.header and layout.sentence is None else 500):
        message = "the whole file is one sentence. Part sentences with a blank line, or with a column 'sentence'."
        problems.append(Problem(sentences[0].line(0), "no sentence breaks", message))
    kind = "CoNLL-U" if layout.conllu else f"{len(layout.header)} columns between {DELIMITERS[grid.delimiter]}"
    places = f"tokens in {layout.title(layout.token)}, labels in {layout.title(layout.label)}"
    return Draft(f"{kind}, {places}", sentences, problems)


def _unusual_header(grid: Grid, layout: Layout) -> Grid | None:
    """The grid below a header in words that we do not know, which shows as a word among labels such as B-PER or NN."""
    odd = [label for label in layout.labels if not is_span_label(label) and label != label.upper()]
    if len(odd) != 1 or len(odd[0]) < 4 or layout.labels[odd[0]] > 1 or layout.labels.total() < 3 or layout.conllu:
        return None
    number, cells = next((row for row in grid.rows() if len(trim(row[1])) == len(layout.header)), (0, list[str]()))
    if len(cells) <= layout.label or cells[layout.label].strip() != odd[0]:
        return None
    if not (grid.quoted or (number == 1 and names.matching(cells, names.TOKENS + names.LABELS))):
        return None
    return replace(grid, start=number, header=tuple(cell.strip() for cell in cells))


def _check_cells(tokens: list[str], lines: Sequence[int], problems: list[Problem]) -> None:
    for token, line in zip(tokens, lines, strict=True):
        if "\n" in token and token.strip():
            raise Fault(f"the token {quote(token)} runs over lines. Remove the line break, or see if {UNCLOSED}", line)
        if token in _SPREADSHEET_ERRORS:
            message = f"the token is a spreadsheet's error, {token}. Format the column as text, and type it again."
            problems.append(Problem(line, "spreadsheet error", message))
