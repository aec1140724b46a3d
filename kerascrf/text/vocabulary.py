"""The vocabulary of features: a cuckoo hash table from keys to embedding rows, which a graph reads in two probes.

A key is a pair of 32-bit hashes, called its lanes.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

_CANDIDATES_PER_KEY = 4  # while counting, so many are tracked for each key that will be kept
_SPARE_SLOTS_PERCENT = 5  # a cuckoo table must stay under half full
_MAX_EVICTIONS = 500  # a longer chain is taken for a cycle


@dataclass(frozen=True)
class Vocabulary:
    """A cuckoo hash table from keys to rows of the embedding.

    A key's row is `slots[lane, key[lane] % size]`, for whichever of its two lanes finds that key.
    """

    keys: np.ndarray  # int32 [rows, 2]; the first rows are each feature's unknown, and hold 0
    slots: np.ndarray  # int32 [2, size], where size is a power of two


def as_int64(keys: np.ndarray) -> np.ndarray:
    """View keys int32 [..., 2] as int64 [...], which NumPy can sort and compare."""
    return np.ascontiguousarray(keys).view(np.int64)[..., 0]


def most_frequent(parts: Iterable[np.ndarray], limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the most frequent keys of a stream, in bounded memory.

    A key that drops out of the most frequent candidates so far starts again from 0, so rare counts may be too low.

    Args:
        parts: arrays of int64 keys, as `as_int64` gives them.
        limit: how many to keep.

    Returns:
        The keys [at most limit], the most frequent first, and their counts.
    """
    keys: np.ndarray = np.zeros(0, np.int64)
    counts: np.ndarray = np.zeros(0)
    for part in parts:
        distinct, times = np.unique(part, return_counts=True)
        keys, places = np.unique(np.concatenate([keys, distinct]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([counts, times]))
        order = np.argsort(-counts, kind="stable")[: _CANDIDATES_PER_KEY * limit]
        keys, counts = keys[order], counts[order]
    return keys[:limit], counts[:limit]


def build_vocabulary(keys: np.ndarray, features: int) -> Vocabulary:
    """Build the hash table of a vocabulary.

    Args:
        keys: int64 [keys], distinct, in the order of their rows.
        features: how many rows come before them, one for each feature's unknown.
    """
    lanes = np.pad(keys, (features, 0)).view(np.int32).reshape(-1, 2)
    needed = len(lanes) * (100 + _SPARE_SLOTS_PERCENT) // 100
    size = 1 << needed.bit_length()
    while not (slots := _cuckoo_insert(lanes, features, size)):
        size *= 2
    return Vocabulary(lanes, np.array(slots, np.int32).reshape(2, size))


def _cuckoo_insert(lanes: np.ndarray, first_row: int, size: int) -> list[int] | None:
    """Fill the slots: a row takes its first one, and evicts any row there to its other one. None on a cycle."""
    first = (lanes[:, 0] % size).tolist()
    second = (lanes[:, 1] % size + size).tolist()
    slots = [0] * (2 * size)
    for row in range(first_row, len(lanes)):
        slot = first[row]
        for _ in range(_MAX_EVICTIONS):
            row, slots[slot] = slots[slot], row
            if not row:
                break
            slot = second[row] if slot == first[row] else first[row]
        else:
            return None
    return slots
