"""Which tokens make up each step.

Sentences stand end to end in rows of one width, so that nearly every step has one shape and hardly any padding.
The few that are longer than a row get steps of their own, one sentence a row. No sentence is cut.

A step is int32 [rows, width] of token numbers, counted through the corpus from 1. An empty slot holds 0.
"""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

T = TypeVar("T")

LONG_SHARE = 0.01  # of all tokens, about this many may stand in sentences longer than a row


@dataclass(frozen=True)
class Layout:
    rows: int
    width: int  # 0 packs nothing: every sentence has a row of its own
    tokens: int  # about how many a step holds


def plan(lengths: np.ndarray, batch_size: int, packed: bool = True) -> Layout:
    """The layout whose steps hold about `batch_size` sentences of these lengths."""
    tokens = round(min(batch_size, len(lengths)) * lengths.mean())
    if not packed:
        return Layout(0, 0, tokens)
    ordered = np.sort(lengths)
    narrowest = int(ordered[np.searchsorted(ordered.cumsum(), (1 - LONG_SHARE) * ordered.sum())])
    narrowest = min(narrowest, max(tokens // 2, int(np.median(ordered))))  # a giant must not make every step huge
    rows = min(max(32, batch_size) // 2, tokens // narrowest)
    rows = max(2, rows // 2 * 2)  # even, since a CPU works on two halves at once
    width = max(narrowest, -(-tokens // rows))
    sample = np.random.default_rng(0).permutation(lengths[lengths <= narrowest])[:500]
    # Sentences of nearly one length leave a gap in every row, unless the width is a multiple of it.
    width = min(
        (width, max(narrowest, width // narrowest * narrowest)),
        key=lambda width: round(_best_fit(sample, width)[1] * width / sample.sum(), 1),
    )
    return Layout(rows, width, tokens)


def plan_decoding(lengths: np.ndarray, packed: bool = True) -> Layout:
    """A layout for decoding alone, where steps may be large enough to pack all but extreme sentences."""
    width = min(int(lengths.max()), 512)
    rows = 2 * -(-min(int(lengths.sum()), 2048) // (2 * width))
    return Layout(rows, width, rows * width) if packed else Layout(0, 0, 8192)


def pack(lengths: np.ndarray, load: np.ndarray, layout: Layout, rng: np.random.Generator) -> list[np.ndarray]:
    """Every sentence once, as groups [steps, rows, width]: first the packed steps, if any, then one for each other.

    `load` is each token's number of characters, by token number. Packed steps get nearly equal loads.
    """
    firsts = 1 + lengths.cumsum() - lengths
    order = rng.permutation(len(lengths))
    short, long = order[lengths[order] <= layout.width], order[lengths[order] > layout.width]
    groups = []
    if len(short):
        places, used = _best_fit(lengths[short], layout.width)
        rows = np.zeros((used + -used % layout.rows, layout.width), np.int32)
        rows.flat[ranges(places, lengths[short])] = ranges(firsts[short], lengths[short])
        strata = np.argsort(load[rows].sum(axis=1), kind="stable").reshape(layout.rows, -1)
        groups.append(rows[rng.permuted(strata, axis=1).T])
    for members in by_length(lengths[long], layout.tokens):
        chosen = long[members]
        position = np.arange(lengths[chosen[-1]])
        groups.append(np.where(position < lengths[chosen, None], firsts[chosen, None] + position, 0)[None])
    return [group.astype(np.int32) for group in groups]


def by_length(lengths: np.ndarray, tokens: int) -> Iterator[np.ndarray]:
    """Indices of sentences from short to long, in batches of at most `tokens` with padding, or else of one sentence."""
    order = np.argsort(lengths, kind="stable")
    while len(order):
        sizes = lengths[order[:tokens]]
        count = max(1, np.count_nonzero(sizes * np.arange(1, len(sizes) + 1) <= tokens))
        yield order[:count]
        order = order[count:]


def deal(steps: np.ndarray, shards: int) -> np.ndarray:
    """Share out the rows of [steps, rows, width] as [steps, shards, rows, width], to and fro so that loads are even."""
    count, rows, width = steps.shape
    rounds = np.pad(steps, [(0, 0), (0, -rows % shards), (0, 0)]).reshape(count, -1, shards, width)
    rounds[:, 1::2] = rounds[:, 1::2, ::-1]
    return rounds.transpose(0, 2, 1, 3)


def ranges(firsts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`range(first, first + size)` for each pair, end to end."""
    return np.repeat(firsts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())


def cut(items: list[T], bounds: np.ndarray) -> list[list[T]]:
    """The items from each bound up to the next."""
    return [items[start:end] for start, end in pairwise(bounds.tolist())]


def _best_fit(lengths: np.ndarray, width: int) -> tuple[np.ndarray, int]:
    """Put each sentence in turn into the fullest row that has room. Gives its first slot, and the number of rows."""
    gaps: list[int] = []  # the sizes of gap that some row has, in order
    rows_with: list[list[int]] = [[] for _ in range(width + 1)]
    places, used = [], 0
    for length in lengths.tolist():
        fit = bisect.bisect_left(gaps, length)
        if fit == len(gaps):
            room, row, used = width, used, used + 1
        else:
            room = gaps[fit]
            row = rows_with[room].pop()
            if not rows_with[room]:
                del gaps[fit]
        places.append((row + 1) * width - room)
        if left := room - length:
            if not rows_with[left]:
                bisect.insort(gaps, left)
            rows_with[left].append(row)
    return np.array(places), used
