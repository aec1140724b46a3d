"""Which column holds the tokens, which the labels, and which tells where sentences start."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise

from kerascrf.data.draft import Fault
from kerascrf.data.formats import names
from kerascrf.data.formats.grid import Grid
from kerascrf.data.options import ReadOptions
from kerascrf.data.spelling import UNKNOWN, canonical, is_span_label

_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_ENTITIES, _ONLY_OUTSIDE, _OTHER_SPANS, _PLAIN, _FILLER = range(5)  # what a column holds, the likeliest labels first
_UNLABELLED = "it looks like text without labels. Give a token and its label on each line, or choose a --format."
_LEAST_NUMBERED_SENTENCES = 3  # with two, the column could be a flag
_LONGEST_COUNT = 8  # digits

Column = list[str]


@dataclass(frozen=True)
class Layout:
    header: tuple[str, ...]  # a name for each column, which may be empty
    token: int
    label: int
    labels: Counter[str]  # those of the first rows
    sentence: int | None  # its value changes where a sentence starts
    position: int | None  # it counts the tokens of a sentence
    document: int | None
    blanks: set[str]  # what a cell holds if its label is missing

    def title(self, column: int) -> str:
        return self.header[column] or f"column {column + 1}"


def lay_out(grid: Grid, options: ReadOptions) -> Layout:
    sample = grid.sample
    rows = [cells for cells in sample if cells]
    if not rows:
        raise Fault("there are no tokens in it. Add a row for each token and its label.")
    width = len(grid.header) or _usual_width(rows, grid.delimiter)
    whole = [cells + [""] * (width - len(cells)) for cells in rows if len(cells) == width or grid.header]
    columns = [[cells[index] for cells in whole] for index in range(width)]
    kinds = [_kind(column, options.unknown_label) for column in columns]

    header = grid.header or ("",) * width
    token = names.chosen(header, options.token_column, "--token-column")
    label = names.chosen(header, options.label_column, "--label-column")
    if label is None:
        label = _label_column(header, columns, kinds, token)
        guessed = grid.delimiter == " " and kinds[label] == _PLAIN and not any(header) and options.format == "auto"
        if guessed and (2 * len(whole) < len(rows) or (width > 2 and _reads_as_prose(columns[label]))):
            raise Fault(_UNLABELLED)
    if token is None:
        token = _token_column(header, columns, label)
    if token == label:
        raise Fault(f"column {token + 1} is given for both tokens and labels. Choose another --label-column.")

    spare = [index for index in range(width) if index not in (token, label)]
    document = next((index for index in names.matching(header, names.DOCUMENT) if index in spare), None)
    sentence = next((index for index in names.matching(header, names.SENTENCE) if index in spare), None)
    position = None
    if sentence is None:  # a column without a telling name counts only where it parts more sentences than blank rows do
        blocks = sum(filled for filled, _ in groupby(sample, bool))
        position = next((index for index in spare if _restarts(columns[index]) >= blocks), None)
        runs = {index: _runs(columns[index]) for index in spare if index < token or _counts_up(columns[index])}
        sentence = next((index for index, count in runs.items() if count > blocks or count == blocks == 1), None)
    labels = Counter(filter(None, columns[label]))
    sentence, blanks = sentence if position is None else None, {""} - {options.unknown_label}
    return Layout(header, token, label, labels, sentence, position, document, blanks)


def _usual_width(rows: list[list[str]], delimiter: str) -> int:
    """The commonest number of cells. A type such as 'Full Name' widens a row, so there the rows labelled O count."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    outside = Counter(len(cells) for cells in rows if len(cells) > 1 and cells[-1] == "O")
    if delimiter == " " and outside:
        [(width, _)] = outside.most_common(1)
        if all(len(cells) >= width and is_span_label(cells[width - 1]) for cells in rows):
            return width
    return widths.most_common(1)[0][0] if widths else 2


def _kind(column: Column, unknown: str) -> int:
    counts = Counter(column)
    del counts[unknown], counts[UNKNOWN]
    if counts.keys() <= {"", "-", "_"}:
        return _ONLY_OUTSIDE if column and not counts else _FILLER
    if 2 * sum(count for cell, count in counts.items() if is_span_label(cell)) <= counts.total():
        return _PLAIN if canonical(counts) is None else _OTHER_SPANS
    types = {label[2:] for label in (canonical(counts, spans=True) or {}).values() if label != "O"}
    return _ONLY_OUTSIDE if not types else _OTHER_SPANS if types <= _CHUNKS else _ENTITIES


def _label_column(header: tuple[str, ...], columns: list[Column], kinds: list[int], token: int | None) -> int:
    named = [index for index in names.matching(header, names.LABELS) if index != token]
    if named:
        twins = [
            index for index in named if names.normalize_name(header[index]) == names.normalize_name(header[named[0]])
        ]
        return _only(twins, columns)
    taken = [token, *names.matching(header, names.WORD + names.SENTENCE + names.DOCUMENT)]
    candidates = [index for index in range(len(columns)) if index not in taken]
    if not candidates:
        raise Fault(f"none of its columns ({names.listed(header)}) holds labels. Add a column 'label'.")
    best = min(kinds[index] for index in candidates if index or len(candidates) == 1)
    if best >= _PLAIN and 0 in candidates and _labels_first(columns, kinds[0]):
        return 0
    candidates = [index for index in candidates if kinds[index] == best and index] or candidates
    return _only(candidates, columns) if best == _ENTITIES else candidates[-1]


def _only(candidates: list[int], columns: list[Column]) -> int:
    if any(columns[index] != columns[candidates[0]] for index in candidates):
        numbers = " and ".join(str(index + 1) for index in candidates)
        raise Fault(f"columns {numbers} each hold labels. Choose one with --label-column {candidates[0] + 1}.")
    return candidates[0]


def _labels_first(columns: list[Column], kind: int) -> bool:
    """Whether the first column holds the labels, where no other holds span labels."""
    first, last = set(columns[0]), set(columns[-1])
    if kind == _ENTITIES or all(cell.isupper() for cell in last):
        return kind == _ENTITIES
    capitals = all(cell == cell.upper() and cell.isascii() and not cell.isdecimal() for cell in first)
    few = 3 * len(first) < len(last) or (capitals and 2 < len(first) < len(last))
    return kind <= _OTHER_SPANS or (len(columns) == 2 and few)


def _token_column(header: tuple[str, ...], columns: list[Column], label: int) -> int:
    others = [index for index, column in enumerate(columns) if index != label]
    numbers = [index for index in names.matching(header, names.SENTENCE) if _runs(columns[index])]
    named = [index for index in names.matching(header, names.TOKENS) if index not in (label, *numbers)]
    wordy = [
        index
        for index in others
        if not all(cell.isdecimal() or not cell for cell in columns[index]) and not _runs(columns[index])
    ]
    if not wordy and all(index in names.matching(header, names.SENTENCE) for index in others):
        raise Fault(f"none of its columns ({names.listed(header)}) holds tokens. Add a column 'token'.")
    return (named or wordy or others)[0]


def _reads_as_prose(column: Column) -> bool:
    return all(cell != cell.upper() or cell in ".!?" for cell in column) and (
        len(set(column) - set(".!?")) == sum(cell not in ".!?" for cell in column)
    )


def _restarts(column: Column) -> int:
    """How often it starts again, if it runs 1, 2, 3, 1, 2, ... or the same from 0. Else 0."""
    if not all(map(_is_count, column)):
        return 0
    steps = [(int(above), int(below)) for above, below in pairwise(column)]
    restarts = [below for above, below in steps if below != above + 1]
    return len(restarts) if 0 < 2 * len(restarts) <= len(steps) and set(restarts) == {int(column[0])} else 0


def _counts_up(column: Column) -> bool:
    """Tell whether a column runs through several consecutive numbers, as in 1, 1, 2, 2, 2, 3."""
    values = [value for value, _ in groupby(column)]
    if len(values) < _LEAST_NUMBERED_SENTENCES or not all(map(_is_count, values)):
        return False
    return all(int(below) == int(above) + 1 for above, below in pairwise(values))


def _is_count(cell: str) -> bool:
    return cell.isdecimal() and len(cell) <= _LONGEST_COUNT


def _runs(column: Column) -> int:
    """How many values it has, if each fills one run of rows or stands on the first row of its run. Else 0."""
    runs = [value for value, _ in groupby(filter(None, column))]
    return len(runs) if runs and column[0] and 2 * len(runs) <= len(column) and len(set(runs)) == len(runs) else 0
