"""Labelled sentences as raw text, and their labels carried over from one tokenisation of it to another."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kerascrf.data.corpus import Sentence
from kerascrf.data.label_spelling import UNKNOWN
from kerascrf.data.schemes import TokenSpan, open_entities, spans_to_labels
from kerascrf.data.tokenise import LETTER, UNSPACED
from kerascrf.text.documents import Documents

# Tokens that running text writes against the word before: punctuation, clitics, and suffixes such as "-based".
_LEANS_LEFT = re.compile(rf"[.,;:!?)\]]|n['’]t|['’][a-z]{{1,4}}|-[a-z]{LETTER}+")
# Those that it writes against the word after: brackets, and elided words such as the French "l'".
_LEANS_RIGHT = re.compile(rf"[(\[]|{LETTER}{{1,4}}['’]")


class Offsets(NamedTuple):
    """Where each token starts in a text, and where it ends."""

    starts: list[int]
    ends: list[int]

    def part(self, tokens: slice) -> "Offsets":
        return Offsets(self.starts[tokens], self.ends[tokens])

    def overlapping(self, start: int, end: int) -> range:
        """Give the numbers of the tokens that share a character with a span of the text."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))


def raw_text(sentence: Sentence, segmented: bool = False) -> str:
    """Give a sentence's own raw text, or else its tokens joined as they would most likely be typed.

    Args:
        segmented: put spaces between Chinese words, as a model that has learnt from words needs them.
    """
    if sentence.text is not None:
        return sentence.text
    if segmented:
        return " ".join(sentence.tokens)
    if all(len(token) == 1 for token in sentence.tokens):
        return "".join(sentence.tokens)
    pieces = []
    leans_right = True  # nothing stands before the first token
    for token in sentence.tokens:
        follows_leaning = leans_right
        leans_left, leans_right = _leanings(token)
        pieces.append(token if follows_leaning or leans_left else f" {token}")
    return "".join(pieces)


@lru_cache(maxsize=2**16)
def _leanings(token: str) -> tuple[bool, bool]:
    """Tell whether running text has no space before a token, and whether it has none after it."""
    left = UNSPACED.match(token) or _LEANS_LEFT.fullmatch(token)
    right = UNSPACED.match(token[-1:]) or _LEANS_RIGHT.fullmatch(token)
    return bool(left), bool(right)


def locate(tokens: Sequence[str], text: str) -> Offsets:
    """Find tokens that stand in a text in order."""
    offsets, end = Offsets([], []), 0
    for token in tokens:
        start = text.index(token, end)
        end = start + len(token)
        offsets.starts.append(start)
        offsets.ends.append(end)
    return offsets


class SplitText(NamedTuple):
    """One text as a model's splitter has split it."""

    tokens: list[str]  # normalised
    offsets: Offsets  # in the text as it was given
    sentences: list[slice]  # of the tokens


def split_texts(documents: Documents) -> Iterator[SplitText]:
    """Take split documents apart into their texts."""
    tokens = documents.tokens
    words = (documents.normalized or tokens).words()
    text_offsets = np.repeat(documents.offsets, np.diff(documents.firsts))  # of each token's text
    offsets = Offsets((tokens.starts - text_offsets).tolist(), (tokens.ends - text_offsets).tolist())
    bounds, first_sentences = tokens.bounds.tolist(), tokens.bounds.searchsorted(documents.firsts).tolist()
    for number, (first, after) in enumerate(pairwise(documents.firsts.tolist())):
        own_bounds = bounds[first_sentences[number] : first_sentences[number + 1] + 1]
        sentences = [slice(start - first, end - first) for start, end in pairwise(own_bounds)]
        yield SplitText(words[first:after], offsets.part(slice(first, after)), sentences)


def move_entities(found: Sequence[TokenSpan], source: Offsets, target: Offsets) -> dict[TokenSpan, TokenSpan]:
    """Map entities over the `source` tokens to entities over the `target` tokens that they overlap.

    An entity that ends inside a target token takes the whole token. One that is left with no token is left out.
    """
    moved, taken = {}, 0
    for first, after, kind in found:
        covering = target.overlapping(source.starts[first], source.ends[after - 1])
        if max(covering.start, taken) < covering.stop:
            moved[first, after, kind] = max(covering.start, taken), covering.stop, kind
            taken = covering.stop
    return moved


def move_labels(labels: Sequence[str], source: Offsets, target: Offsets, scheme: str) -> list[str]:
    """Give the `target` tokens the entity labels that the `source` tokens of the same text have."""
    entities = move_entities(open_entities(labels), source, target)
    moved = spans_to_labels(entities.values(), len(target.starts), scheme)
    for number in (number for number, label in enumerate(labels) if label == UNKNOWN):
        # The gaps on either side are unknown too, in case spaces are tokens.
        start = source.ends[number - 1] if number else 0
        end = source.starts[number + 1] if number + 1 < len(labels) else source.ends[number]
        for position in target.overlapping(start, end):
            moved[position] = UNKNOWN
    return moved
