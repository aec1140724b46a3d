"""Texts split into sentences and tokens, by the patterns that a model carries."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from kerascrf._system.terminal import quote
from kerascrf.data.tokenise import is_unspaced
from kerascrf.errors import KerasCRFError
from kerascrf.text.normalization import Edit, Normalizer, given_spans
from kerascrf.text.tokens import Tokens, edges, sizes


@dataclass(frozen=True)
class Matches:
    """The runs of tokens that a user's rules have matched. They are in order, and do not overlap."""

    firsts: np.ndarray  # [matches]: the number of each one's first token
    afters: np.ndarray  # [matches]: that of the token after its last
    types: np.ndarray  # object [matches]: the type that its rule gives

    def __len__(self) -> int:
        return len(self.firsts)


@dataclass(frozen=True)
class Documents:
    """Texts with their sentences and tokens."""

    texts: Sequence[str]
    offsets: np.ndarray  # [texts]: where each starts in `tokens.text`
    firsts: np.ndarray  # [texts + 1]: the number of each one's first token
    tokens: Tokens  # in the text as it was given
    normalized: Tokens | None = None  # the same tokens as the model reads them, if the splitter has made them
    matches: Matches | None = None  # if rules have been matched


class Splitter:
    """Normalises and splits raw text. A token is each match of one pattern, and a sentence ends after the other's.

    Args:
        metadata: a model's, or its rules for raw text alone.
        refuse_unsegmented: whether a model of Chinese words refuses text that has no spaces between them.
    """

    def __init__(self, metadata: Mapping[str, Any], refuse_unsegmented: bool = True) -> None:
        self.normalizer = Normalizer(metadata)
        # Where no token starts with a space, the search need not try every branch of the pattern at each one.
        not_at_space = "" if "spaces" in metadata else "(?! )"
        self._token = re.compile(f"{not_at_space}({metadata['token_pattern']})")
        self._sentence_end = re.compile(metadata.get("sentence_pattern", "\n"))
        self._unsegmented = metadata.get("unsegmented_pattern") if refuse_unsegmented else None

    def __call__(self, texts: Sequence[str]) -> Documents:
        documents, normalized_texts = self._documents(texts)
        self._refuse_unsegmented(normalized_texts)
        return documents

    def cut_tokens(self, documents: Documents, cuts: np.ndarray) -> Documents:
        """Cut the tokens of split texts at some places, and split the pieces again: Paris|-based gives three tokens.

        Args:
            documents: as this splitter gave them.
            cuts: offsets into `documents.tokens.text`. One inside no token changes nothing.
        """
        given, normalized = documents.tokens, documents.normalized
        assert normalized is not None
        is_inside = given.starts.searchsorted(cuts) > given.ends.searchsorted(cuts, "right")
        if not is_inside.any():
            return documents
        cuts = np.unique(cuts[is_inside])
        holders = given.starts.searchsorted(cuts) - 1  # the token that each cut lies in
        is_whole = np.ones(len(given.starts), bool)
        is_whole[holders] = False

        piece_starts = np.sort(np.concatenate([given.starts[~is_whole], cuts]))
        piece_ends = np.sort(np.concatenate([given.ends[~is_whole], cuts]))
        piece_holders = np.sort(np.concatenate([np.flatnonzero(~is_whole), holders]))
        pieces, _ = self._documents(
            [given.text[start:end] for start, end in zip(piece_starts, piece_ends, strict=True)]
        )
        assert pieces.normalized is not None

        # The new tokens take the places of those that they came from.
        counts = np.diff(pieces.firsts)
        origins = np.concatenate([np.flatnonzero(is_whole), piece_holders.repeat(counts)])
        order = origins.argsort(kind="stable")
        bounds, firsts = origins[order].searchsorted(given.bounds), origins[order].searchsorted(documents.firsts)
        shifts = (piece_starts - pieces.offsets).repeat(counts)
        starts = np.concatenate([given.starts[is_whole], pieces.tokens.starts + shifts])[order]
        ends = np.concatenate([given.ends[is_whole], pieces.tokens.ends + shifts])[order]
        words = np.array([*compress(normalized.words(), is_whole.tolist()), *pieces.normalized.words()], object)[order]
        normalized = replace(Tokens.of([words.tolist()]), bounds=bounds)
        return replace(documents, firsts=firsts, tokens=Tokens(given.text, starts, ends, bounds), normalized=normalized)

    def is_one_token(self, token: str) -> bool:
        """Tell whether a given token would stay whole in raw text."""
        return len(self._token.findall(self.normalizer(token))) == 1

    def _documents(self, texts: Sequence[str]) -> tuple[Documents, list[str]]:
        """Normalise and split texts, and give the normalised texts too."""
        offsets = edges(sizes(texts) + 1)[:-1]  # the texts are joined by line feeds
        normalized_texts: list[str] = []
        edits: list[Edit] = []
        for text, offset in zip(texts, offsets.tolist(), strict=True):
            normalized_text, own_edits = self.normalizer.with_edits(text, offset)
            normalized_texts.append(normalized_text)
            edits += own_edits
        normalized, firsts = self._split(normalized_texts)
        starts, ends = given_spans(edits, normalized.starts, normalized.ends)
        given = Tokens("\n".join(texts), starts, ends, normalized.bounds)
        return Documents(texts, offsets, firsts, given, normalized), normalized_texts

    def _split(self, texts: Sequence[str]) -> tuple[Tokens, np.ndarray]:
        """Give the tokens of normalised texts, and the number of each text's first token: [texts + 1]."""
        words: list[str] = []
        gaps = [0]  # the characters before each token, and after the last
        firsts = [0]
        stride = 1 + self._token.groups
        for text in texts:
            # `split` gives the tokens as strings, between their gaps, sooner than `finditer` gives their offsets.
            pieces = self._token.split(text)
            words += pieces[1::stride]
            gaps[-1] += len(pieces[0])
            gaps += map(len, pieces[stride::stride])
            gaps[-1] += 1  # the line feed that joins it to the next text
            firsts.append(len(words))
        widths = sizes(words)
        ends = (np.fromiter(gaps, np.int64, len(words)) + widths).cumsum()
        starts = ends - widths

        joined = "\n".join(texts)
        sentence_ends = list(map(re.Match.end, self._sentence_end.finditer(joined)))
        opens_sentence = np.zeros(len(starts) + 1, bool)
        opens_sentence[firsts] = True
        opens_sentence[starts.searchsorted(sentence_ends)] = True
        return Tokens(joined, starts, ends, opens_sentence.nonzero()[0], words), np.array(firsts)

    def _refuse_unsegmented(self, texts: Sequence[str]) -> None:
        if self._unsegmented and (refused := next(filter(re.compile(self._unsegmented).search, texts), None)):
            raise KerasCRFError(
                f"This model learnt from words, and no pattern finds the words in {quote(refused, 20)}. Put spaces "
                "between them, or train again with --split-characters, so that the model reads characters."
            )


def join_sentences(documents: Documents, matches: Matches) -> Documents:
    """Join the sentences of split texts wherever one ends inside a match."""
    assert documents.normalized is not None
    bounds = documents.tokens.bounds
    is_inside = matches.firsts.searchsorted(bounds) > matches.afters.searchsorted(bounds, "right")
    if not is_inside.any():
        return documents
    bounds = bounds[~is_inside]
    tokens, normalized = replace(documents.tokens, bounds=bounds), replace(documents.normalized, bounds=bounds)
    return replace(documents, tokens=tokens, normalized=normalized)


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
