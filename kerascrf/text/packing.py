"""Sequence packing: laying out the sentences of a corpus as the steps of an epoch.

Sentences stand end to end in rows of one width, so that nearly every step has one shape and hardly any padding.
The few that are longer than a row get steps of their own, one sentence a row. No sentence is cut.

A step is int32 [rows, width] of token numbers, counted through the corpus from 1. An empty slot holds 0.
"""

import bisect
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

T = TypeVar("T")

LONG_SHARE = 0.01  # of all tokens, about this many may stand in sentences longer than a row
_MOST_ROWS_OF_A_SMALL_BATCH = 16  # a batch of more than twice as many sentences gets a row for every two
_SAMPLE_SENTENCES = 500  # a width is tried out on so many
_DECODING_WIDTH = 512
_DECODING_TOKENS = 4096


@dataclass(frozen=True)
class StepShape:
    """The shape of a packed step."""

    rows: int  # even, so that at least two cores can share them
    width: int
    tokens: int  # about how many a step holds


def plan_training(lengths: np.ndarray, batch_size: int) -> StepShape:
    """Choose the shape of the training steps.

    Args:
        lengths: int [sentences], in tokens.
        batch_size: about how many sentences a step should hold.
    """
    tokens = round(min(batch_size, len(lengths)) * lengths.mean())
    ordered = np.sort(lengths)
    longest_packed = int(ordered[np.searchsorted(ordered.cumsum(), (1 - LONG_SHARE) * ordered.sum())])
    cap = max(tokens // 2, int(np.median(ordered)))  # a giant must not make every step huge
    longest_packed = min(longest_packed, cap)
    most_rows = max(_MOST_ROWS_OF_A_SMALL_BATCH, batch_size // 2)
    rows = min(most_rows, tokens // longest_packed)
    rows = max(2, rows - rows % 2)
    width = max(longest_packed, math.ceil(tokens / rows))

    # Sentences of nearly one length leave a gap in every row, unless the width is a multiple of it.
    multiple = width - width % longest_packed
    sample = np.random.default_rng(0).permutation(lengths[lengths <= longest_packed])[:_SAMPLE_SENTENCES]

    def slots_per_token(candidate: int) -> float:
        _, used_rows = _best_fit(sample, candidate)
        return round(used_rows * candidate / sample.sum(), 1)

    return StepShape(rows, min(width, multiple, key=slots_per_token), tokens)


def plan_decoding(lengths: np.ndarray) -> StepShape:
    """Choose the shape of steps that only decode, which may be large enough to pack all but extreme sentences."""
    width = min(int(lengths.max()), _DECODING_WIDTH)
    tokens = min(int(lengths.sum()), _DECODING_TOKENS)
    rows = 2 * math.ceil(tokens / (2 * width))
    return StepShape(rows, width, rows * width)


def pack(lengths: np.ndarray, load: np.ndarray, layout: StepShape, rng: np.random.Generator) -> list[np.ndarray]:
    """Shuffle the sentences into the steps of one epoch.

    Args:
        lengths: int [sentences], in tokens.
        load: [1 + tokens], each token's number of characters. Packed steps get nearly equal sums of it.
        layout: the shape of a packed step.
        rng: decides the order.

    Returns:
        Groups of steps, int32 [steps, rows, width]: first one of all the packed steps, if any, and then a group for
        each step of longer sentences.
    """
    firsts = 1 + lengths.cumsum() - lengths  # each sentence's first token number
    order = rng.permutation(len(lengths))
    fits = lengths[order] <= layout.width
    short, long = order[fits], order[~fits]
    groups = []
    if len(short):
        first_slots, used_rows = _best_fit(lengths[short], layout.width)
        step_count = math.ceil(used_rows / layout.rows)
        rows = np.zeros((step_count * layout.rows, layout.width), np.int32)
        rows.flat[ranges(first_slots, lengths[short])] = ranges(firsts[short], lengths[short])
        # Each step takes one row from every stratum of load.
        by_load = np.argsort(load[rows].sum(axis=1), kind="stable")
        strata = by_load.reshape(layout.rows, step_count)
        groups.append(rows[rng.permuted(strata, axis=1).T])
    for members in batch_by_length(lengths[long], layout.tokens):
        chosen = long[members]
        numbers, mask = padded_indices(firsts[chosen], lengths[chosen])
        groups.append(np.where(mask, numbers, 0)[None])
    return [group.astype(np.int32) for group in groups]


def pack_rows(lengths: np.ndarray) -> np.ndarray:
    """Pack sentences into rows as wide as the longest, and give their token numbers: [rows, width]."""
    width = int(lengths.max())
    first_slots, used_rows = _best_fit(lengths, width)
    slots = np.zeros((used_rows, width), np.int32)
    slots.flat[ranges(first_slots, lengths)] = 1 + np.arange(lengths.sum())
    return slots


def batch_by_length(lengths: np.ndarray, tokens: int) -> Iterator[np.ndarray]:
    """Batch sentences of like length, from short to long.

    Args:
        lengths: int [sentences].
        tokens: the most that a batch may hold with its padding. A longer sentence is a batch of its own.

    Yields:
        The indices of each batch's sentences.
    """
    order = np.argsort(lengths, kind="stable")
    while len(order):
        widths = lengths[order[:tokens]]
        padded_sizes = widths * np.arange(1, len(widths) + 1)  # of a batch that ends with each sentence
        count = max(1, np.count_nonzero(padded_sizes <= tokens))
        yield order[:count]
        order = order[count:]


def padded_indices(firsts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay out the sentences that start at the tokens `firsts` as a padded batch.

    Returns:
        The index of each place's token, and the mask, each [sentences, longest]. Padding repeats the row's first token.
    """
    positions = np.arange(lengths.max())
    mask = positions < lengths[:, None]
    return firsts[:, None] + positions * mask, mask


def shard_rows(steps: np.ndarray, shards: int) -> np.ndarray:
    """Share out the rows of each step among shards, to and fro so that their loads are even.

    Args:
        steps: [steps, rows, width], with the rows in order of load.
        shards: how many parts to make. Empty rows are added until that divides them.

    Returns:
        [steps, shards, rows of a shard, width].
    """
    count, rows, width = steps.shape
    padded = np.pad(steps, [(0, 0), (0, -rows % shards), (0, 0)])
    rounds = padded.reshape(count, -1, shards, width)
    rounds[:, 1::2] = rounds[:, 1::2, ::-1]
    return rounds.transpose(0, 2, 1, 3)


def ranges(firsts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Concatenate `range(first, first + size)` for each pair of `firsts` and `sizes`."""
    return np.repeat(firsts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())


def cut(items: list[T], bounds: np.ndarray) -> list[list[T]]:
    """Cut a list into the parts from each bound up to the next."""
    return [items[start:end] for start, end in pairwise(bounds.tolist())]


def _best_fit(lengths: np.ndarray, width: int) -> tuple[np.ndarray, int]:
    """Pack by best fit: each sentence in turn goes into the fullest row that has room.

    Returns:
        Each sentence's first slot, counted through all rows, and the number of rows.
    """
    gaps: list[int] = []  # the sizes of gap that some row has, in order
    rows_with_gap: list[list[int]] = [[] for _ in range(width + 1)]
    first_slots = []
    used_rows = 0
    for length in lengths.tolist():
        fit = bisect.bisect_left(gaps, length)
        if fit == len(gaps):
            room, row = width, used_rows
            used_rows += 1
        else:
            room = gaps[fit]
            row = rows_with_gap[room].pop()
            if not rows_with_gap[room]:
                del gaps[fit]
        first_slots.append((row + 1) * width - room)
        if left := room - length:
            if not rows_with_gap[left]:
                bisect.insort(gaps, left)
            rows_with_gap[left].append(row)
    return np.array(first_slots), used_rows
