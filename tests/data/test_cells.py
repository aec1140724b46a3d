import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kerascrf.data.formats.cells import Cells

TEXTS = st.text(st.sampled_from("\n\n\t\t  \xa0\u3000\x1c\0#a1北😀\ud83d"), max_size=40)


@given(TEXTS, st.sampled_from(" \t"), st.integers(1, 3))
def test_cells_are_those_of_splitting_each_line(text, delimiter, width):
    cells, lines = Cells(text, delimiter, width), text.split("\n")
    rows = [line.split(delimiter.strip(" ") or None) for line in lines]
    assert cells.lines.strings(np.arange(len(lines))) == lines
    assert cells.is_row.tolist() == [len(row) == width for row in rows]
    for index in range(width):
        column, expected = cells.column(index), [row[index] for row in rows if len(row) == width]
        assert column.strings(np.ones(len(expected), bool)) == expected
        assert column.empty_or_padded().tolist() == [not cell or cell != cell.strip() for cell in expected]
        assert column.starts_with("#a").tolist() == [cell.startswith("#a") for cell in expected]
        assert column.only_digits().tolist() == [not cell.strip("1") for cell in expected]
