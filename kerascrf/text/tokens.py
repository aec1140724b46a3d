"""Many sentences as a few arrays, so that no Python runs for each token."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Tokens:
    """The tokens of many sentences, as offsets into one text.

    Attributes:
        text: holds all the tokens.
        starts: [tokens]. Token i is `text[starts[i]:ends[i]]`.
        ends: [tokens].
        bounds: [sentences + 1]. Sentence j has the tokens from `bounds[j]` up to `bounds[j + 1]`.
        strings: the tokens as strings, if they came so.
    """

    text: str
    starts: np.ndarray
    ends: np.ndarray
    bounds: np.ndarray
    strings: list[str] | None = None

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]]) -> Self:
        """Lay the tokens of these sentences end to end."""
        flat = list(chain.from_iterable(sentences))
        widths = sizes(flat)
        ends = widths.cumsum()
        return cls("".join(flat), ends - widths, ends, edges(sizes(sentences)), flat)

    @property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each sentence: [sentences]."""
        return self.bounds[1:] - self.bounds[:-1]

    def words(self) -> list[str]:
        """Return every token as a string."""
        if self.strings is not None:
            return self.strings
        return [self.text[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def without_empty(self) -> Self:
        """Leave out the sentences that have no token."""
        return self if self.lengths.all() else replace(self, bounds=np.unique(self.bounds))

    def part(self, first: int, after: int) -> Self:
        """Give the sentences from `first` up to `after`, which hold a token, with only their own stretch of text."""
        if after - first == len(self.bounds) - 1:
            return self
        start, end = self.bounds[first], self.bounds[after]
        starts, ends = self.starts[start:end], self.ends[start:end]
        offset = starts.min()
        strings = None if self.strings is None else self.strings[start:end]
        bounds = self.bounds[first : after + 1] - start
        return type(self)(self.text[offset : ends.max()], starts - offset, ends - offset, bounds, strings)

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Number the distinct words, from the narrowest to the widest.

        Returns:
            The index of each word's first token, [words], and the number of each token's word, [tokens].
        """
        first_of_word: dict[str, int] = {}
        first_of_token = np.fromiter(map(first_of_word.setdefault, self.words(), count()), np.int64, len(self.starts))
        firsts = np.fromiter(first_of_word.values(), np.int64, len(first_of_word))
        widths = self.ends[firsts] - self.starts[firsts]
        firsts = firsts[widths.argsort()]
        word_at_first = np.empty_like(first_of_token)
        word_at_first[firsts] = np.arange(len(firsts))
        return firsts, word_at_first[first_of_token]


def sizes(items: Sequence[Sequence[str]]) -> np.ndarray:
    """Return the length of each item: int64 [items]."""
    return np.fromiter(map(len, items), np.int64, len(items))


def edges(sizes: np.ndarray) -> np.ndarray:
    """Return where items of these sizes start when laid end to end, and where the last ends: [items + 1]."""
    places = np.zeros(len(sizes) + 1, np.int64)
    places[1:] = sizes
    return places.cumsum()
