"""A token a line."""

from kerascrf.data.draft import Draft, Fault, Row
from kerascrf.data.options import ReadOptions


def read_columns(text: str, options: ReadOptions) -> Draft:
    rows, row, document = [], Row([], [], []), None
    for number, line in enumerate([*text.split("\n"), ""], 1):
        cells = line.split()
        if not cells or cells[0] == "-DOCSTART-":
            rows.append(row)
            document = (document or 0) + 1 if cells else document
            row = Row([], [], [], document)
        elif len(cells) < 2:
            raise Fault("the token has no label. Add one.", number)
        else:
            row.tokens.append(cells[0])
            row.labels.append(cells[-1])
            row.lines.append(number)
    return Draft("columns", rows)
