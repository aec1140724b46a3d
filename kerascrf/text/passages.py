"""Grouping sentences into documents, and cutting those into the passages within which context is shared.

A passage is what one row of an artifact's input holds. Its bounded size keeps time and memory linear in a book.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from kerascrf.text.tokens import edges

T = TypeVar("T")

# An artifact pads a row's sentences to the longest. So padded, a passage holds at most this many times `max_tokens`.
MAX_PADDING = 16


def number_documents(ids: Sequence[object]) -> np.ndarray:
    """Number the documents from 0, given an id for each sentence: int [sentences].

    Neighbours with one id are one document. A sentence whose id is None is a document of its own.
    """
    starts_document = [this is None or this != before for before, this in pairwise([None, *ids])]
    return np.cumsum(starts_document, dtype=np.int64) - 1


def passage_bounds(lengths: np.ndarray, documents: np.ndarray, max_tokens: int) -> np.ndarray:
    """Cut documents into passages, each of as many whole sentences as fit with a separator between every two.

    A passage also ends before its sentences, padded to the longest, would exceed `MAX_PADDING` times `max_tokens`.

    Args:
        lengths: int [sentences], none of them 0.
        documents: int [sentences], in ascending order.
        max_tokens: the most that a passage holds, unless it is a single sentence.

    Returns:
        int [passages + 1]. Passage i has the sentences from `bounds[i]` up to `bounds[i + 1]`.
    """
    if not len(lengths):
        return np.zeros(1, np.int64)
    [document_bounds] = np.concatenate([[True], documents[1:] != documents[:-1], [True]]).nonzero()
    firsts, afters = document_bounds[:-1], document_bounds[1:]
    offsets = edges(lengths + 1)  # with a separator after each sentence, which the last of a passage does not need
    padded_sizes = (afters - firsts) * np.maximum.reduceat(lengths, firsts)
    is_too_long = (offsets[afters] - offsets[firsts] > max_tokens + 1) | (padded_sizes > MAX_PADDING * max_tokens)
    cuts = []
    for first, after in zip(firsts[is_too_long], afters[is_too_long], strict=True):
        while first < after:
            cuts.append(first)
            fitting = lengths[first : offsets.searchsorted(offsets[first] + max_tokens + 1, "right") - 1]
            padded_so_far = np.maximum.accumulate(fitting) * np.arange(1, len(fitting) + 1)
            first += max(1, np.count_nonzero(padded_so_far <= MAX_PADDING * max_tokens))
    return np.union1d(document_bounds, cuts) if cuts else document_bounds


def as_row(sentences: Sequence[Sequence[T]], separator: T) -> list[T]:
    """Join the tokens of a passage's sentences, or their outputs, with `separator` between the sentences."""
    return [item for sentence in sentences for item in (separator, *sentence)][1:]
