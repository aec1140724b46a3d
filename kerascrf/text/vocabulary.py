"""From the keys of features to rows of the embedding table, by a cuckoo table that a graph reads in two probes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Vocabulary:
    """A key's row is `slots[lane, key[lane] % size]` for whichever of its two lanes finds that key."""

    keys: np.ndarray  # int32 [rows, 2]; the first rows are each feature's unknown, and hold 0
    slots: np.ndarray  # int32 [2, size], where size is a power of two


def whole(keys: np.ndarray) -> np.ndarray:
    """Keys [..., 2] as one number each, which NumPy can sort and compare."""
    return np.ascontiguousarray(keys).view(np.int64)[..., 0]


def most_frequent(parts: Iterable[np.ndarray], limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The `limit` most frequent among whole keys that come in parts, and their counts.

    To bound the memory, a key that is not among the four times as many most frequent so far starts again from 0.
    """
    keys: np.ndarray = np.zeros(0, np.int64)
    counts: np.ndarray = np.zeros(0)
    for part in parts:
        distinct, times = np.unique(part, return_counts=True)
        keys, places = np.unique(np.concatenate([keys, distinct]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([counts, times]))
        order = np.argsort(-counts, kind="stable")[: 4 * limit]
        keys, counts = keys[order], counts[order]
    return keys[:limit], counts[:limit]


def index(keys: np.ndarray, features: int) -> Vocabulary:
    """The vocabulary whose rows, after the unknowns, are these distinct whole `keys`."""
    lanes = np.pad(keys, (features, 0)).view(np.int32).reshape(-1, 2)
    size = 1 << (len(lanes) * 21 // 20).bit_length()
    while not (slots := _place(lanes, features, size)):
        size *= 2
    return Vocabulary(lanes, np.array(slots, np.int32).reshape(2, size))


def _place(lanes: np.ndarray, first_row: int, size: int) -> list[int] | None:
    """Each row takes its first slot, and whichever row it finds there moves to its other one. None on a cycle."""
    first, second = (lanes % size + [0, size]).T.tolist()
    slots = [0] * (2 * size)
    for row in range(first_row, len(lanes)):
        slot = first[row]
        for _ in range(500):
            row, slots[slot] = slots[slot], row
            if not row:
                break
            slot = first[row] + second[row] - slot
        else:
            return None
    return slots
