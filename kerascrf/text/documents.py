"""Texts split into sentences and tokens, by the patterns that a model carries."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from kerascrf._system.terminal import quote
from kerascrf.data.tokenise import is_unspaced
from kerascrf.errors import KerasCRFError
from kerascrf.text.normalization import Edit, Normalizer, given_spans
from kerascrf.text.tokens import Tokens, edges, sizes


@dataclass(frozen=True)
class Documents:
    """Texts with their sentences and tokens."""

    texts: Sequence[str]
    offsets: np.ndarray  # [texts]: where each starts in `tokens.text`
    firsts: np.ndarray  # [texts + 1]: the number of each one's first token
    tokens: Tokens  # in the text as it was given
    normalized: Tokens | None = None  # the same tokens as the model reads them, if the splitter has made them


class Splitter:
    """Normalises and splits raw text. A token is each match of one pattern, and a sentence ends after the other's.

    Args:
        metadata: a model's, or its rules for raw text alone.
        refuse_unsegmented: whether a model of Chinese words refuses text that has no spaces between them.
    """

    def __init__(self, metadata: Mapping[str, Any], refuse_unsegmented: bool = True) -> None:
        self.normalizer = Normalizer(metadata)
        self._token = re.compile(metadata["token_pattern"])
        self._sentence_end = re.compile(metadata.get("sentence_pattern", "\n"))
        self._unsegmented = metadata.get("unsegmented_pattern") if refuse_unsegmented else None

    def __call__(self, texts: Sequence[str]) -> Documents:
        offsets = edges(sizes(texts) + 1)[:-1]  # the texts are joined by line feeds
        normalized_texts: list[str] = []
        edits: list[Edit] = []
        for text, offset in zip(texts, offsets.tolist(), strict=True):
            normalized_text, own_edits = self.normalizer.with_edits(text, offset)
            normalized_texts.append(normalized_text)
            edits += own_edits
        self._refuse_unsegmented(normalized_texts)
        normalized, firsts = self._split(normalized_texts)
        starts, ends = given_spans(edits, normalized.starts, normalized.ends)
        return Documents(texts, offsets, firsts, Tokens("\n".join(texts), starts, ends, normalized.bounds), normalized)

    def is_one_token(self, token: str) -> bool:
        """Tell whether a given token would stay whole in raw text."""
        return len(self._token.findall(self.normalizer(token))) == 1

    def _split(self, texts: Sequence[str]) -> tuple[Tokens, np.ndarray]:
        """Give the tokens of normalised texts, and the number of each text's first token: [texts + 1]."""
        joined, offsets = "\n".join(texts), edges(sizes(texts) + 1)
        # A text at a time, which lets other threads in between.
        matches = chain.from_iterable(self._token.finditer(joined, a, b - 1) for a, b in pairwise(offsets.tolist()))
        starts, ends = np.fromiter(chain.from_iterable(map(re.Match.span, matches)), np.int64).reshape(-1, 2).T
        firsts = starts.searchsorted(offsets)
        sentence_ends = list(map(re.Match.end, self._sentence_end.finditer(joined)))
        opens_sentence = np.zeros(len(starts) + 1, bool)
        opens_sentence[firsts] = True
        opens_sentence[starts.searchsorted(sentence_ends)] = True
        return Tokens(joined, starts, ends, np.flatnonzero(opens_sentence)), firsts

    def _refuse_unsegmented(self, texts: Sequence[str]) -> None:
        if self._unsegmented and (refused := next(filter(re.compile(self._unsegmented).search, texts), None)):
            raise KerasCRFError(
                f"This model learnt from words, and no pattern finds the words in {quote(refused, 20)}. Put spaces "
                "between them, or train again with --split-characters, so that the model reads characters."
            )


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
