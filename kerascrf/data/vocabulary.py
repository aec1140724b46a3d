"""From the keys of features to rows of the embedding table, by a cuckoo table that a graph reads in two probes."""

import itertools
import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Vocabulary:
    """A key's row is `slots[key % sizes[0]]` or `slots[sizes[0] + key % sizes[1]]`, whichever holds that key."""

    keys: np.ndarray  # int64 [rows]; the first rows are each feature's unknown, and hold -1
    slots: np.ndarray  # int32 [sum(sizes)]
    sizes: tuple[int, int]


def learn_vocabulary(keys: np.ndarray, limit: int) -> Vocabulary:
    """The vocabulary of the `limit` most frequent among `keys` [tokens, features]."""
    distinct, counts = np.unique(keys, return_counts=True)
    kept = np.concatenate([np.full(keys.shape[1], -1), distinct[np.argsort(-counts, kind="stable")[:limit]]])
    size = len(kept)
    while True:
        size = _prime_above(size * 6 // 5)
        sizes = (size, _prime_above(size))
        if slots := _place(kept, sizes):
            return Vocabulary(kept, np.array(slots, np.int32), sizes)


def _place(keys: np.ndarray, sizes: tuple[int, int]) -> list[int] | None:
    """Each row takes its first slot, and whichever row it finds there moves to its other one. None on a cycle."""
    first, second = (keys % sizes[0]).tolist(), (sizes[0] + keys % sizes[1]).tolist()
    slots = [0] * sum(sizes)
    for row in np.flatnonzero(keys >= 0).tolist():
        slot = first[row]
        for _ in range(500):
            row, slots[slot] = slots[slot], row
            if not row:
                break
            slot = first[row] + second[row] - slot
        else:
            return None
    return slots


def _prime_above(number: int) -> int:
    return next(n for n in itertools.count(number + 1) if all(n % d for d in range(2, math.isqrt(n) + 1)))
