"""Many sentences as a few arrays, so that no Python runs for each token."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Tokens:
    """Token i is `text[starts[i]:ends[i]]`, and sentence j has the tokens from `bounds[j]` up to `bounds[j + 1]`."""

    text: str
    starts: np.ndarray
    ends: np.ndarray
    bounds: np.ndarray
    given: list[str] | None = None  # the tokens as strings, if they came so

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]]) -> Self:
        flat = list(chain.from_iterable(sentences))
        widths = sizes(flat)
        ends = widths.cumsum()
        return cls("".join(flat), ends - widths, ends, edges(sizes(sentences)), flat)

    def words(self) -> list[str]:
        if self.given is not None:
            return self.given
        return [self.text[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the tokens that come for the first time, from narrow to wide, and each token's place there."""
        seen: dict[str, int] = {}
        earliest = np.fromiter(map(seen.setdefault, self.words(), count()), np.int64, len(self.starts))
        new = np.fromiter(seen.values(), np.int64, len(seen))
        new = new[np.argsort((self.ends - self.starts)[new])]
        places = np.empty_like(earliest)
        places[new] = np.arange(len(new))
        return new, places[earliest]


def sizes(items: Sequence[Sequence[str]]) -> np.ndarray:
    return np.fromiter(map(len, items), np.int64, len(items))


def edges(sizes: np.ndarray) -> np.ndarray:
    """Where things of these sizes start when laid end to end, and where the last ends."""
    return np.concatenate([[0], sizes.cumsum()])
