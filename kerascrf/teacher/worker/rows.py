"""Which tokens the encoder reads together.

Neighbouring sentences share a row, with a separator between them, so each has the others as context. A sentence
that is longer than a row is read in windows that overlap.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kerascrf.teacher.worker.pieces import Text
from kerascrf.text.packing import by_length

MARGIN = 1 / 8  # of a window, on either side, is context only


class Row(NamedTuple):
    cuts: tuple[int, ...]  # token numbers: the first, each further sentence's first, and the end
    own: tuple[int, int]  # the range that this row answers for; each token is in one such range
    size: int  # in pieces, with the opening mark and the separators


def rows(text: Text, width: int, rng: np.random.Generator | None = None) -> Iterator[Row]:
    """Rows of at most `width` pieces. With `rng` they end early at random, so that the context varies."""
    cuts: list[int] = []
    goal = width
    for first, end in zip(text.bounds[:-1].tolist(), text.bounds[1:].tolist(), strict=True):
        if cuts and _size(text, [*cuts, end]) > goal:
            yield _row(text, cuts)
            cuts = []
        if _size(text, [first, end]) > width:
            yield from _windows(text, first, end, width)
        elif cuts:
            cuts.append(end)
        else:
            cuts, goal = [first, end], int(rng.integers(width // 8, width + 1)) if rng else width
    if cuts:
        yield _row(text, cuts)


def batches(rows: list[Row], pieces: int) -> list[list[Row]]:
    """Rows of like size together, about `pieces` to a batch."""
    return [[rows[index] for index in members] for members in by_length(np.array([x.size for x in rows]), pieces)]


def _windows(text: Text, first: int, end: int, width: int) -> Iterator[Row]:
    offsets, margin = text.offsets, int(MARGIN * width)
    done = first
    while done < end:
        # A window always has a token to spare at a cut, since a chain may not start or end inside an entity.
        left = max(first, min(done - 1, int(np.searchsorted(offsets, offsets[done] - margin))))
        right = min(end, int(np.searchsorted(offsets, offsets[left] + width - 2, "right")) - 1)
        inner = int(np.searchsorted(offsets, offsets[right] - margin))
        own_end = end if right == end else max(done + 1, min(right - 1, inner))
        yield Row((left, right), (done, own_end), _size(text, [left, right]))
        done = own_end


def _row(text: Text, cuts: list[int]) -> Row:
    return Row(tuple(cuts), (cuts[0], cuts[-1]), _size(text, cuts))


def _size(text: Text, cuts: list[int]) -> int:
    return int(text.offsets[cuts[-1]] - text.offsets[cuts[0]]) + len(cuts)
