"""Working on a corpus's labels through their distinct trigrams.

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
    """An index of the label trigrams of a corpus, in which each token is the middle of one.

    Attributes:
        distinct: each trigram once, with an empty label for the edge of a sentence.
        counts: how often each of them occurs.
    """

    def __init__(self, label_sequences: Iterable[Sequence[str]]) -> None:
        flat = [_EDGE, _EDGE]
        self._starts = [1]  # of each sentence, among the trigrams
        for labels in label_sequences:
            flat += labels
            flat.append(_EDGE)
            self._starts.append(len(flat) - 1)
        flat.append(_EDGE)
        index: dict[str, int] = defaultdict(count().__next__)
        ids = np.fromiter(map(index.__getitem__, flat), np.int32, len(flat))
        del flat
        names = list(index)
        size = len(names)
        # A trigram's code has its three ids as digits in base `size`.
        codes = (ids[:-2] * np.int64(size) + ids[1:-1]) * size + ids[2:]
        distinct, counts, self._trigram_at = _tally(codes, size**3)
        self.distinct = [
            (names[code // size**2], names[code // size % size], names[code % size]) for code in distinct.tolist()
        ]
        self.counts: list[int] = counts.tolist()

    def labels(self, middles: list[str] | None = None) -> Counter[str]:
        """Count the labels: as they are, or given the label for the middle of each distinct trigram."""
        labels: Counter[str] = Counter()
        for index, (_, label, _) in enumerate(self.distinct):
            if label != _EDGE:
                labels[middles[index] if middles else label] += self.counts[index]
        return labels

    def renamed(self, names: dict[str, str]) -> list[Trigram]:
        """Respell the distinct trigrams, with O for the edges and for labels that `names` lacks."""
        return [(names.get(a, "O"), names.get(b, "O"), names.get(c, "O")) for a, b, c in self.distinct]

    def spread(self, labels: list[str]) -> list[list[str]]:
        """Rebuild every sentence's labels, given a new middle label for each distinct trigram."""
        flat = np.array(labels, object)[self._trigram_at].tolist()
        return [flat[start : end - 1] for start, end in pairwise(self._starts)]

    def find(self, chosen: list[bool]) -> list[tuple[int, int, int]]:
        """Find each use of the chosen trigrams, as its sentence, its position there, and the trigram's index."""
        places = np.flatnonzero(np.array(chosen)[self._trigram_at])
        starts = np.array(self._starts)
        sentences = np.searchsorted(starts, places, "right") - 1
        columns = (sentences, places - starts[sentences], self._trigram_at[places])
        return list(zip(*(column.tolist() for column in columns), strict=True))
