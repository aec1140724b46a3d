"""A token a row: column files in their dialects, CoNLL-U, and spreadsheets."""

import re
from dataclasses import replace
from itertools import chain

from kerascrf.data.corpus import Problem
from kerascrf.data.draft import Draft, Fault, Row
from kerascrf.data.formats.grid import DELIMITERS, DOCSTART, UNCLOSED, Grid, Rows, as_grid, trim
from kerascrf.data.formats.layout import NO_WORD, Layout, lay_out
from kerascrf.data.formats.sentence_rows import holds_sentences, read_sentence_rows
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
        rows = ((number, cells) for number, cells in rows if not (cells and NO_WORD.fullmatch(cells[0])))
    if (layout.sentence, layout.position, layout.document) != (None, None, None):
        rows = _with_breaks(rows, layout, problems)
    sentences = _sentences(rows, grid, layout)
    if grid.quoted:
        _check_cells(sentences, problems)
    if len(sentences) == 1 and len(sentences[0].tokens) > 500:
        message = "the whole file is one sentence. Part sentences with a blank line, or with a column 'sentence'."
        problems.append(Problem(sentences[0].line(0), "no sentence breaks", message))
    kind = "CoNLL-U" if layout.conllu else f"{len(layout.header)} columns between {DELIMITERS[grid.delimiter]}"
    places = f"tokens in {layout.title(layout.token)}, labels in {layout.title(layout.label)}"
    return Draft(f"{kind}, {places}", sentences, problems)


def _sentences(rows: Rows, grid: Grid, layout: Layout) -> list[Row]:
    width, token_at, label_at = len(layout.header), layout.token, layout.label
    seen: dict[str, str] = {}  # a label cell to its label; a row with a new one takes the careful path
    sentences: list[Row] = []
    tokens: list[str] = []
    labels: list[str] = []
    lines: list[int] = []
    document = None
    for number, cells in chain(rows, [(0, list[str]())]):
        if not (
            len(cells) == width
            and (label := seen.get(cells[label_at]))
            and (token := cells[token_at].strip())
            and token != DOCSTART
            and token != "#"
        ):
            filled = trim(cells)
            comment = bool(filled) and filled[0].startswith("#") and _is_comment(filled, number, grid, layout, seen)
            new_document = DOCSTART in filled[: token_at + 1] or (comment and "newdoc" in " ".join(filled)[:9])
            if not filled or new_document or filled == trim(list(grid.header)):
                if tokens:
                    sentences.append(Row(tokens, labels, lines, document))
                    tokens, labels, lines = [], [], []
                document = (document or 0) + 1 if new_document else document
                continue
            if comment:
                continue
            token, label = _token_and_label(cells, number, grid, layout, seen)
            seen[label] = label
            if len(cells) == width and cells[label_at].strip() == label:
                seen[cells[label_at]] = label
        tokens.append(token)
        labels.append(label)
        lines.append(number)
    return sentences


def _is_label(cell: str, layout: Layout, seen: dict[str, str]) -> bool:
    return cell in seen or cell in layout.labels or is_span_label(cell)


def _is_comment(cells: list[str], number: int, grid: Grid, layout: Layout, seen: dict[str, str]) -> bool:
    """Tell a comment from the row of a token such as # or #launch."""
    line = grid.lines[number - 1].rstrip()
    if re.match(r"# *[\w.]+ += ", line):
        return True
    if len(cells) == 1:  # a lone #launch has lost its label
        return layout.token > 0 or (" " in line and not _is_label(line.split()[-1], layout, seen)) or "##" in line
    if grid.delimiter != " " and len(cells) == len(layout.header):
        return False
    tag = cells[min(layout.label, len(cells) - 1)].strip()
    if len(cells) == len(layout.header) and tag.isupper() and not all(map(is_span_label, layout.labels)):
        return False
    return not _is_label(tag, layout, seen) and (cells[0] == "#" or " " in cells[0] or len(cells) > len(layout.header))


def _token_and_label(
    cells: list[str], number: int, grid: Grid, layout: Layout, seen: dict[str, str]
) -> tuple[str, str]:
    """Read a row that may be irregular. It is mended only in ways that put a known label in the labels' column."""
    width, line = len(layout.header), grid.lines[number - 1]
    if len(cells) != width:
        attempts = [re.split(" *\t[ \t]*", line.strip(" \t")), re.split("[ \t]+", line.strip(" \t"))]
        if line.startswith(" ") and layout.token == 0 and "\t" not in line:
            attempts.append([" ", *line.split()])  # the token is a space, as in corpora of characters
        if grid.delimiter != " ":
            attempts = [trim(cells) + [""] * (width - len(trim(cells))), *attempts]
        fitting = (row for row in attempts if len(row) == width and _is_label(row[layout.label].strip(), layout, seen))
        cells = next(fitting, trim(cells))
    if len(cells) > width:
        remedy = (
            "Part the columns with tabs if a token holds a space"
            if grid.delimiter == " "
            else (f"Remove the extra cell, or put a token that holds {DELIMITERS[grid.delimiter]} in quotation marks")
        )
        raise Fault(f"{quote(line)} has {len(cells)} columns where the other rows have {width}. {remedy}.", number)
    label = cells[layout.label].strip() if len(cells) == width else ""
    if not label or (layout.conllu and label == "_"):
        raise Fault(
            f"{quote(line)} has no label in {layout.title(layout.label)}. "
            "Give every token a label (O outside entities), or choose another --label-column.",
            number,
        )
    if not cells[layout.token]:
        raise Fault(f"{quote(line)} has a label but no token. Write the token, or remove the row.", number)
    return cells[layout.token].strip() or cells[layout.token], label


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
            if name in finished:
                message = f"sentence {quote(name)} was named before, and starts anew here. Is the sheet out of order?"
                problems.append(Problem(number, "sentence order", message))
            finished.add(sentence := name)
            yield number, []
        if (count := _cell(cells, layout.position)).isdecimal():
            if int(count[:9]) <= position:
                yield number, []
            position = int(count[:9])
        yield number, cells


def _cell(cells: list[str], column: int | None) -> str:
    return cells[column].strip() if column is not None and column < len(cells) else ""


def _unusual_header(grid: Grid, layout: Layout) -> Grid | None:
    """The grid below a header in words that we do not know, which shows as a word among labels such as B-PER or NN."""
    odd = [label for label in layout.labels if not is_span_label(label) and label != label.upper()]
    if len(odd) != 1 or len(odd[0]) < 4 or layout.labels[odd[0]] > 1 or layout.labels.total() < 3 or layout.conllu:
        return None
    number, cells = next((row for row in grid.rows() if len(trim(row[1])) == len(layout.header)), (0, list[str]()))
    if _cell(cells, layout.label) != odd[0] or (number > 1 and not grid.quoted):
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
