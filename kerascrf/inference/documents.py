"""Texts split into sentences and tokens, by the patterns that a model carries."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from kerascrf.data.tokenise import is_unspaced
from kerascrf.errors import KerasCRFError
from kerascrf.inference.tokens import Tokens, edges, sizes
from kerascrf.terminal import quote


@dataclass(frozen=True)
class Documents:
    texts: Sequence[str]
    offsets: np.ndarray  # [texts]: where each starts in `tokens.text`
    firsts: np.ndarray  # [texts + 1]: the number of each one's first token
    tokens: Tokens


class Splitter:
    """Splits raw text. A sentence ends after each match of its pattern, and a token is each match of its own."""

    def __init__(self, metadata: Mapping[str, Any]) -> None:
        self._token = re.compile(metadata["token_pattern"])
        self._sentence_end = re.compile(metadata.get("sentence_pattern", "\n"))
        self._unsegmented = metadata.get("unsegmented_pattern")

    def __call__(self, texts: Sequence[str]) -> Documents:
        if self._unsegmented and (refused := next(filter(re.compile(self._unsegmented).search, texts), None)):
            raise KerasCRFError(
                f"This model learnt from words, and no pattern finds the words in {quote(refused, 20)}. Put spaces "
                "between them, or train again with --split-characters, so that the model reads characters."
            )
        joined, offsets = "\n".join(texts), edges(sizes(texts) + 1)
        # A text at a time, which lets other threads in between.
        matches = chain.from_iterable(self._token.finditer(joined, a, b - 1) for a, b in pairwise(offsets.tolist()))
        starts, ends = np.fromiter(chain.from_iterable(map(re.Match.span, matches)), np.int64).reshape(-1, 2).T
        firsts = starts.searchsorted(offsets)
        opens = np.zeros(len(starts) + 1, bool)
        opens[firsts] = opens[starts.searchsorted(list(map(re.Match.end, self._sentence_end.finditer(joined))))] = True
        return Documents(texts, offsets[:-1], firsts, Tokens(joined, starts, ends, np.flatnonzero(opens)))


def from_sentences(sentences: Sequence[Sequence[str]]) -> Documents:
    """A document for each sentence. Its text is its tokens between spaces, or side by side if they are Chinese."""
    tokens = Tokens.of(sentences)
    lengths, widths = np.diff(tokens.bounds), tokens.ends - tokens.starts
    gaps = ["" if is_unspaced(each) else " " for each in sentences]
    texts = [gap.join(each) for gap, each in zip(gaps, sentences, strict=True)]
    offsets = edges(sizes(texts))[:-1]
    before = edges(widths + sizes(gaps).repeat(lengths))
    starts = before[:-1] + (offsets - before[tokens.bounds[:-1]]).repeat(lengths)
    return Documents(texts, offsets, tokens.bounds, Tokens("".join(texts), starts, starts + widths, tokens.bounds))
