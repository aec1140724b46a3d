"""A token a row: column files in their dialects, CoNLL-U, and spreadsheets."""

from dataclasses import replace
from unicodedata import normalize

from kerascrf.data.corpus import Problem
from kerascrf.data.draft import Draft, Fault, Row
from kerascrf.data.formats import names
from kerascrf.data.formats.grid import DELIMITERS, DOCSTART, UNCLOSED, Grid, Rows, as_grid, trim
from kerascrf.data.formats.layout import NO_WORD, Layout, lay_out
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
    rows = grid.rows()
    if layout.conllu:
        rows = (row for row in rows if not row[1] or row[1][0].isdecimal() or not NO_WORD.fullmatch(row[1][0]))
    if (layout.sentence, layout.position, layout.document) != (None, None, None):
        rows = _with_breaks(rows, layout, problems)
    sentences = Gatherer(grid, layout).gather(rows)
    if grid.quoted:
        _check_cells(sentences, problems)
    if len(sentences) == 1 and len(sentences[0].tokens) > (20 if grid.header and layout.sentence is None else 500):
        message = "the whole file is one sentence. Part sentences with a blank line, or with a column 'sentence'."
        problems.append(Problem(sentences[0].line(0), "no sentence breaks", message))
    kind = "CoNLL-U" if layout.conllu else f"{len(layout.header)} columns between {DELIMITERS[grid.delimiter]}"
    places = f"tokens in {layout.title(layout.token)}, labels in {layout.title(layout.label)}"
    return Draft(f"{kind}, {places}", sentences, problems)


def _with_breaks(rows: Rows, layout: Layout, problems: list[Problem]) -> Rows:
    """Put in the blank rows and document marks that other columns stand for."""
    document, sentence, position = "", "", -1
    finished: set[str] = set()
    for number, cells in rows:
        if not trim(cells) and layout.sentence is not None:
            continue
        if (name := _cell(cells, layout.document)) and name != document:
            document, sentence, finished = name, "", set()
            yield number, [DOCSTART]
        if (name := _cell(cells, layout.sentence)) and name != sentence:
            if name in finished or (sentence and name.isdecimal() != sentence.isdecimal()):
                message = (
                    f"a sentence {quote(name)} starts after {quote(sentence)}. Check its name and the rows' order."
                )
                problems.append(Problem(number, "sentence order", message))
            finished.add(sentence := name)
            yield number, []
        if (count := _cell(cells, layout.position)).isdecimal():
            if int(count[:9]) <= position:
                yield number, []
            position = int(count[:9])
        yield number, cells


def _cell(cells: list[str], column: int | None) -> str:
    return normalize("NFKC", cells[column]).strip() if column is not None and column < len(cells) else ""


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


def _check_cells(sentences: list[Row], problems: list[Problem]) -> None:
    for row in sentences:
        for token, line in zip(row.tokens, row.lines, strict=True):
            if "\n" in token.strip():
                raise Fault(
                    f"the token {quote(token)} runs over lines. Remove the line break, or see if {UNCLOSED}", line
                )
            if token in _SPREADSHEET_ERRORS:
                message = f"the token is a spreadsheet's error, {token}. Format the column as text, and type it again."
                problems.append(Problem(line, "spreadsheet error", message))
