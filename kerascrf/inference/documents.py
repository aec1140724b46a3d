"""Texts split into sentences and tokens, by the patterns that a model carries."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kerascrf.data.tokenise import UNSPACED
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
        self._token = re.compile(f"({metadata['token_pattern']})")
        self._sentence_end = re.compile(metadata.get("sentence_pattern", "\n"))
        self._unsegmented = metadata.get("unsegmented_pattern")

    def __call__(self, texts: Sequence[str]) -> Documents:
        if self._unsegmented and (refused := next(filter(re.compile(self._unsegmented).search, texts), None)):
            raise KerasCRFError(
                f"This model learnt from words, and no pattern finds the words in {quote(refused, 20)}. Put spaces "
                "between them, or train again with --split-characters, so that the model reads characters."
            )
        parts = []  # gaps and tokens in turn
        for text in texts:
            parts += self._token.split(text)
            parts.append("\n")
        joined, ends = "\n".join(texts), sizes(parts).cumsum()
        offsets = edges(sizes(texts) + 1)
        # Each text's parts are even in number, so the line break after it stands where a token would.
        real = np.ones(len(parts) // 2, bool)
        real[ends[1::2].searchsorted(offsets[1:])] = False
        starts, ends = ends[::2][real], ends[1::2][real]
        firsts = starts.searchsorted(offsets)
        breaks = starts.searchsorted([match.end() for match in self._sentence_end.finditer(joined)])
        return Documents(texts, offsets[:-1], firsts, Tokens(joined, starts, ends, np.union1d(firsts, breaks)))


def from_sentences(sentences: Sequence[Sequence[str]]) -> Documents:
    """A document for each sentence. Its text is its tokens between spaces, or side by side if they are Chinese."""
    tokens = Tokens.of(sentences)
    lengths, widths = np.diff(tokens.bounds), tokens.ends - tokens.starts
    gaps = ["" if set(map(len, each)) == {1} and UNSPACED.search("".join(each)) else " " for each in sentences]
    texts = [gap.join(each) for gap, each in zip(gaps, sentences, strict=True)]
    offsets = edges(sizes(texts))[:-1]
    before = edges(widths + sizes(gaps).repeat(lengths))
    starts = before[:-1] + (offsets - before[tokens.bounds[:-1]]).repeat(lengths)
    return Documents(texts, offsets, tokens.bounds, Tokens("".join(texts), starts, starts + widths, tokens.bounds))
