"""A corpus's labels as the distinct trigrams: three in a row.

How a label is spelt in any scheme depends on its two neighbours alone. A corpus of any size has a few hundred
distinct trigrams, so its scheme is recognised, and its labels are repaired, by working on those.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, pairwise

import numpy as np

Trigram = tuple[str, str, str]
_EDGE = ""  # stands before and after each sentence


def _tally(codes: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the distinct codes, which are below `limit`, how often each occurs, and each code's index among them."""
    if limit > len(codes):
        distinct, counts = np.unique(codes, return_counts=True)
        return distinct, counts, np.searchsorted(distinct, codes).astype(np.int32)
    counts = np.bincount(codes)  # needs no sorting
    indices = np.cumsum(counts > 0, dtype=np.int32) - 1
    return np.flatnonzero(counts), counts[counts > 0], indices[codes]


class Trigrams:
    def __init__(self, label_sequences: Iterable[Sequence[str]]) -> None:
        flat, self._starts = [_EDGE, _EDGE], [1]
        for labels in label_sequences:
            flat += labels
            flat.append(_EDGE)
            self._starts.append(len(flat) - 1)
        flat.append(_EDGE)
        index: dict[str, int] = defaultdict(count().__next__)
        ids = np.fromiter(map(index.__getitem__, flat), np.int32, len(flat))
        del flat
        names, size = list(index), len(index)
        codes = (ids[:-2] * np.int64(size) + ids[1:-1]) * size + ids[2:]
        distinct, counts, self._trigram_at = _tally(codes, size**3)
        self.distinct = [(names[c // size**2], names[c // size % size], names[c % size]) for c in distinct.tolist()]
        self.counts: list[int] = counts.tolist()

    def labels(self, middles: list[str] | None = None) -> Counter[str]:
        """Count the labels: as they are, or given the label for the middle of each distinct trigram."""
        labels: Counter[str] = Counter()
        for index, (_, label, _) in enumerate(self.distinct):
            if label != _EDGE:
                labels[middles[index] if middles else label] += self.counts[index]
        return labels

    def renamed(self, names: dict[str, str]) -> list[Trigram]:
        """The distinct trigrams in other names, with O for the edges and for labels that have none."""
        return [(names.get(a, "O"), names.get(b, "O"), names.get(c, "O")) for a, b, c in self.distinct]

    def spread(self, labels: list[str]) -> list[list[str]]:
        """Every sentence's labels, given the label for the middle of each distinct trigram."""
        flat = np.array(labels, object)[self._trigram_at].tolist()
        return [flat[start : end - 1] for start, end in pairwise(self._starts)]

    def find(self, chosen: list[bool]) -> list[tuple[int, int, int]]:
        """The sentence, the position in it and the trigram, wherever one of the chosen trigrams stands."""
        places = np.flatnonzero(np.array(chosen)[self._trigram_at])
        starts = np.array(self._starts)
        sentences = np.searchsorted(starts, places, "right") - 1
        columns = (sentences, places - starts[sentences], self._trigram_at[places])
        return list(zip(*(column.tolist() for column in columns), strict=True))
