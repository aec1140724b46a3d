"""Sentences as a few arrays, which is how training holds a corpus of any size."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Self

import numpy as np


@dataclass(frozen=True)
class EncodedCorpus:
    """Sentences end to end. Tokens are numbered from 1, and number 0 is an empty token for empty slots."""

    spellings: list[str]  # the distinct tokens
    forms: np.ndarray  # int32 [1 + tokens]: which of them stands there
    lengths: np.ndarray  # [sentences]

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]]) -> Self:
        number: dict[str, int] = defaultdict(count().__next__)
        forms = np.fromiter(map(number.__getitem__, chain([""], *sentences)), np.int32)
        return cls(list(number), forms, np.fromiter(map(len, sentences), int))

    @property
    def counts(self) -> np.ndarray:
        """How often each distinct token occurs."""
        return np.bincount(self.forms[1:], minlength=len(self.spellings))

    @property
    def of_characters(self) -> bool:
        """Whether nearly every token is one character."""
        return bool(self.counts[[len(x) == 1 for x in self.spellings]].sum() > 0.9 * self.lengths.sum())


@dataclass(frozen=True)
class TeacherTargets:
    """A teacher's chain over the sentences."""

    emissions: np.ndarray  # float16 [1 + tokens, states]
    transitions: np.ndarray
    start: np.ndarray
    end: np.ndarray


@dataclass(frozen=True)
class Examples:
    text: EncodedCorpus
    tags: np.ndarray  # [1 + tokens]: rows of the tagset's `choices`
    lesson: TeacherTargets | None = None
