"""The pool of unlabelled text: its sentences, which of them are candidates, and how unsure the model is of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from kerascrf.active_learning.acquisition import Selector
from kerascrf.active_learning.junk import Prose, judge
from kerascrf.active_learning.known import LabelledSentences, sentence_key
from kerascrf.inference import Tagger
from kerascrf.inference.inputs import Block, is_raw
from kerascrf.text.alignment import Offsets, locate, split_texts
from kerascrf.text.documents import from_sentences
from kerascrf.text.normalization import Normalizer

_ALL_PROSE = Prose(1.0, [])


class _Sentence(NamedTuple):
    """One sentence of the pool.

    Attributes:
        given: its raw text, or its tokens if the pool is tokenised.
        text: its raw text, or its tokens joined.
        tokens: as the model reads them.
        is_in_labelled_record: whether it is one of several in a text that is labelled as a whole.
        offsets: those of its tokens in the raw text that it was split from, if it was.
    """

    given: str | Sequence[str]
    text: str
    tokens: list[str]
    is_in_labelled_record: bool = False
    offsets: Offsets | None = None

    def tokens_at(self, spans: list[tuple[int, int]]) -> list[int]:
        """Find the numbers of the tokens that overlap any of these spans of `text`."""
        offsets = self.offsets or locate(self.given, self.text)
        origin = offsets.starts[0]
        return [token for start, end in spans for token in offsets.overlapping(origin + start, origin + end)]


@dataclass
class PoolCounts:
    """How many sentences a pool has, and how many of them are left out for each reason."""

    sentences: int = 0
    labelled: int = 0
    duplicates: int = 0
    junk: int = 0


class Pool:
    """Takes in unlabelled text a block at a time, and keeps what is needed to choose from it.

    Args:
        tagger: the model.
        labelled: the sentences to leave out.
        count: how many to choose.
        keep_junk: whether URLs, table rows and the like count as any other text.
    """

    def __init__(self, tagger: Tagger, labelled: LabelledSentences, count: int, keep_junk: bool) -> None:
        self.counts = PoolCounts()
        self._tagger, self._labelled, self._keep_junk = tagger, labelled, keep_junk
        self._normalizer = Normalizer(tagger.metadata)
        self._selector: Selector[str | Sequence[str]] = Selector(count)
        self._keys: set[int] = set()  # of the candidates so far

    def add(self, block: Block) -> None:
        """Take in raw texts, or sentences of tokens."""
        sentences = self._split(block) if is_raw(block) else self._tokenised(block)
        candidates = list(self._candidates(sentences))
        if not candidates:
            return
        tokens = [sentence.tokens for sentence, _ in candidates]
        predictions = self._tagger.predict(tokens)
        uncertainty = 1 - np.fromiter(chain.from_iterable(each.confidence for each in predictions), np.float32)
        first = 0
        for sentence, prose in candidates:
            own = uncertainty[first : first + len(sentence.tokens)]
            first += len(own)
            if prose.weight < 1:
                own *= prose.weight
            if prose.machine_strings:
                own[sentence.tokens_at(prose.machine_strings)] = 0
        self._selector.add([sentence.given for sentence, _ in candidates], tokens, uncertainty)

    def choose(self) -> Block:
        """Give the sentences that are most worth labelling, the best first, as raw text or as tokens."""
        return self._selector.choose()

    def _candidates(self, sentences: Iterator[_Sentence]) -> Iterator[tuple[_Sentence, Prose]]:
        """Count the sentences, and pass on those that are unlabelled, new and no junk."""
        for sentence in sentences:
            self.counts.sentences += 1
            key = sentence_key(sentence.tokens)
            if key in self._keys:
                self.counts.duplicates += 1
                continue
            if sentence.is_in_labelled_record or self._labelled.has(sentence.text, key):
                self.counts.labelled += 1
                continue
            prose = _ALL_PROSE if self._keep_junk else judge(sentence.text)
            if not prose.weight:
                self.counts.junk += 1
                continue
            self._keys.add(key)
            yield sentence, prose

    def _split(self, texts: list[str]) -> Iterator[_Sentence]:
        """Split raw texts into sentences. For a model with intents each stays whole, as an intent is a whole text's."""
        keeps_whole = bool(self._tagger.intents)
        for text, split in zip(texts, split_texts(self._tagger.split(texts)), strict=True):
            parts = [slice(None)] if keeps_whole and split.tokens else split.sentences
            is_labelled = len(parts) > 1 and self._labelled.has(text, sentence_key(split.tokens))
            for part in parts:
                offsets = split.offsets.part(part)
                own_text = text[offsets.starts[0] : offsets.ends[-1]]
                yield _Sentence(own_text, own_text, split.tokens[part], is_labelled, offsets)

    def _tokenised(self, sentences: list[Sequence[str]]) -> Iterator[_Sentence]:
        for tokens, text in zip(sentences, from_sentences(sentences).texts, strict=True):
            if tokens:
                yield _Sentence(tokens, text, self._normalizer.tokens(tokens))
