"""From the graph's outputs to entities, and to labelled sentences."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import TypedDict

import numpy as np

from kerascrf.data.schemes import entities, spans_to_labels
from kerascrf.text.documents import Documents
from kerascrf.text.packing import cut


class Entity(TypedDict):
    """An entity, a word (whose label is empty) or a tagged token. Offsets count code points; the end is exclusive."""

    start: int
    end: int
    label: str
    text: str
    confidence: float  # the probability of exactly this span with this label


@dataclass(frozen=True)
class Prediction:
    """For each token of a sentence: its label, that label's probability, and that of the whole entity."""

    labels: list[str]
    confidence: list[float]
    span_confidence: list[float]


class LabelTable:
    """What each tag means, as arrays to look tags up in. Decoded paths are legal, so a prefix says it all."""

    def __init__(self, labels: Sequence[str], scheme: str) -> None:
        self.scheme, spans = scheme, scheme != "plain"
        self.names = np.array(labels, object)
        self.types = np.array([label[2:] if spans else label for label in labels], object)
        self.outside = np.array([spans and label == "O" for label in labels])
        self.continues = np.array([spans and label[0] in "IMEL" for label in labels])


@dataclass(frozen=True)
class Tagged:
    """Documents with a tag and a span confidence for each token. Spans below `min_confidence` count as not found."""

    documents: Documents
    labels: LabelTable
    tags: np.ndarray
    span_confidence: np.ndarray
    min_confidence: float
    is_space: np.ndarray  # bool [tokens]; some models read spaces as tokens, but no entity starts or ends with one

    def entities(self) -> list[list[Entity]]:
        """Those of each document."""
        documents, tokens = self.documents, self.documents.tokens
        first, after, confidence = self._runs()
        chosen = ~self.labels.outside[self.tags[first]] & (confidence >= self.min_confidence)
        types = self.labels.types[self.tags[first]]
        first, after = first + self.is_space[first], after - self.is_space[after - 1]
        chosen &= first < after
        first, after, types, confidence = first[chosen], after[chosen], types[chosen], confidence[chosen]
        bounds = first.searchsorted(documents.firsts)
        offsets = documents.offsets.repeat(np.diff(bounds))
        starts, ends, text = tokens.starts[first] - offsets, tokens.ends[after - 1] - offsets, tokens.text
        columns = (starts, ends, offsets, types, confidence)
        found: list[Entity] = [
            {"start": start, "end": end, "label": label, "text": text[at + start : at + end], "confidence": chance}
            for start, end, at, label, chance in zip(*(column.tolist() for column in columns), strict=True)
        ]
        return cut(found, bounds)

    def sentences(self, whole_documents: bool = False) -> Iterator[tuple[list[str], list[str]]]:
        """Yield the tokens and labels of each sentence, or of each document."""
        tokens, labels = self.documents.tokens, self.labels.names[self.tags]
        first, after, confidence = self._runs()
        labels[(confidence < self.min_confidence).repeat(after - first)] = "O"
        bounds = self.documents.firsts if whole_documents else tokens.bounds
        pairs = zip(cut(tokens.words(), bounds), cut(labels.tolist(), bounds), strict=True)
        # Tokens that a caller has given all come back, whatever they hold.
        return starmap(self._without_spaces, pairs) if self.documents.normalized and self.is_space.any() else pairs

    def _without_spaces(self, tokens: list[str], labels: list[str]) -> tuple[list[str], list[str]]:
        kept = [number for number, token in enumerate(tokens) if not token.isspace()]
        moved = [(bisect_left(kept, first), bisect_left(kept, after), kind) for first, after, kind in entities(labels)]
        spans = [(first, after, kind) for first, after, kind in moved if first < after]
        return [tokens[number] for number in kept], spans_to_labels(spans, len(kept), self.labels.scheme)

    def _runs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first token of each entity or outside token, the one after its last, and its confidence."""
        bounds = np.append(np.flatnonzero(~self.labels.continues[self.tags]), len(self.tags))
        # float32 holds no more than six decimals of a probability.
        return bounds[:-1], bounds[1:], self.span_confidence[bounds[:-1]].astype(float).round(6)
