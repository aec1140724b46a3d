"""Grouping tokens into the rows that the encoder reads.

Neighbouring sentences share a row, with a separator between them, so each has the others as context. A sentence
that is longer than a row is read in windows that overlap.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kerascrf.teacher.worker.pieces import WordPieces
from kerascrf.text.packing import batch_by_length

WINDOW_MARGIN = 1 / 8  # of a window, on either side, is context only
SHORTEST_RANDOM_ROW = 1 / 8  # of the width
_WINDOW_MARKS = 2  # [CLS] and [SEP]


class EncoderRow(NamedTuple):
    """One input sequence of the encoder, as positions among the tokens of the whole text."""

    bounds: tuple[int, ...]  # the first token, each further sentence's first, and the end
    labelled: tuple[int, int]  # the range that takes its labels from this row; each token is in one such range
    size: int  # in pieces, with [CLS] and each [SEP]

    def token_indices(self) -> np.ndarray:
        return np.arange(self.bounds[0], self.bounds[-1])


def make_rows(pieces: WordPieces, width: int, rng: np.random.Generator | None = None) -> Iterator[EncoderRow]:
    """Fill rows with the sentences of a text, in their order.

    Args:
        pieces: the text.
        width: the most pieces that a row may hold.
        rng: if given, rows end early at random, so that a sentence's context varies from epoch to epoch.
    """
    bounds: list[int] = []  # of the row that is being filled
    target_size = width
    for first, end in pairwise(pieces.sentence_bounds.tolist()):
        if bounds and _row_size(pieces, [*bounds, end]) > target_size:
            yield _row_of_sentences(pieces, bounds)
            bounds = []
        if _row_size(pieces, [first, end]) > width:
            yield from _windows(pieces, first, end, width)
        elif bounds:
            bounds.append(end)
        else:
            bounds = [first, end]
            if rng:
                target_size = int(rng.integers(int(SHORTEST_RANDOM_ROW * width), width + 1))
    if bounds:
        yield _row_of_sentences(pieces, bounds)


def batch_rows(rows: list[EncoderRow], batch_pieces: int) -> list[list[EncoderRow]]:
    """Batch rows of like size, with about `batch_pieces` pieces in each batch."""
    sizes = np.array([row.size for row in rows])
    return [[rows[index] for index in members] for members in batch_by_length(sizes, batch_pieces)]


def token_indices(batch: list[EncoderRow]) -> np.ndarray:
    """Give the position in the text of each token of a batch: int [tokens], the rows end to end."""
    return np.concatenate([row.token_indices() for row in batch])


def sentence_lengths(batch: list[EncoderRow]) -> np.ndarray:
    """Count the tokens of each sentence of a batch, or of each window on a long one: int [sentences]."""
    return np.concatenate([np.diff(row.bounds) for row in batch])


def is_labelled(batch: list[EncoderRow]) -> np.ndarray:
    """Tell the tokens that a batch labels from those that it holds only as context: bool [tokens]."""
    return np.concatenate([np.isin(row.token_indices(), range(*row.labelled)) for row in batch])


def _windows(pieces: WordPieces, first: int, end: int, width: int) -> Iterator[EncoderRow]:
    """Cover the tokens of one long sentence with overlapping rows.

    A window always has a token of context at a cut, since a chain may not start or end inside an entity.
    """
    offsets = pieces.token_bounds
    margin = int(WINDOW_MARGIN * width)
    labelled_start = first
    while labelled_start < end:
        context_start = int(np.searchsorted(offsets, offsets[labelled_start] - margin))
        left = max(first, min(labelled_start - 1, context_start))
        last_that_fits = int(np.searchsorted(offsets, offsets[left] + width - _WINDOW_MARKS, "right")) - 1
        right = min(end, last_that_fits)
        if right == end:
            labelled_end = end
        else:
            margin_start = int(np.searchsorted(offsets, offsets[right] - margin))
            labelled_end = max(labelled_start + 1, min(right - 1, margin_start))
        yield EncoderRow((left, right), (labelled_start, labelled_end), _row_size(pieces, [left, right]))
        labelled_start = labelled_end


def _row_of_sentences(pieces: WordPieces, bounds: list[int]) -> EncoderRow:
    return EncoderRow(tuple(bounds), (bounds[0], bounds[-1]), _row_size(pieces, bounds))


def _row_size(pieces: WordPieces, bounds: list[int]) -> int:
    """Count the pieces between the outer bounds, and one mark, [CLS] or [SEP], for each bound."""
    return int(pieces.token_bounds[bounds[-1]] - pieces.token_bounds[bounds[0]]) + len(bounds)
