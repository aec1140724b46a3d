"""Sentences as a few arrays, which is how training holds a corpus of any size."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Self

import numpy as np

_CHARACTER_CORPUS_SHARE = 0.9  # of the tokens must be single characters


@dataclass(frozen=True)
class EncodedCorpus:
    """The tokens of a corpus as indices into its distinct spellings, with the sentences end to end.

    Tokens are numbered from 1, and number 0 is an empty token for empty slots.
    """

    spellings: list[str]  # the distinct tokens
    forms: np.ndarray  # int32 [1 + tokens]: each token's index among the spellings
    lengths: np.ndarray  # [sentences]

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]]) -> Self:
        """Encode sentences, each given as its tokens."""
        form_of: dict[str, int] = defaultdict(count().__next__)  # numbers each new spelling
        tokens = chain([""], *sentences)
        forms = np.fromiter(map(form_of.__getitem__, tokens), np.int32)
        return cls(list(form_of), forms, np.fromiter(map(len, sentences), int))

    @property
    def counts(self) -> np.ndarray:
        """How often each spelling occurs: int [spellings]."""
        return np.bincount(self.forms[1:], minlength=len(self.spellings))

    @property
    def of_characters(self) -> bool:
        """Whether nearly every token is one character."""
        is_character = [len(spelling) == 1 for spelling in self.spellings]
        return bool(self.counts[is_character].sum() > _CHARACTER_CORPUS_SHARE * self.lengths.sum())


@dataclass(frozen=True)
class TeacherTargets:
    """The scores of a teacher's CRF over a corpus, which are the soft targets of distillation."""

    emissions: np.ndarray  # float16 [1 + tokens, states]
    transitions: np.ndarray  # float32 [states, states]; minus infinity forbids, here and below
    start: np.ndarray  # float32 [states]
    end: np.ndarray  # float32 [states]


@dataclass(frozen=True)
class Examples:
    """A text to train on, with its gold tags and any teacher's targets."""

    text: EncodedCorpus
    tags: np.ndarray  # [1 + tokens]: rows of the tagset's `choices`
    teacher_targets: TeacherTargets | None = None
