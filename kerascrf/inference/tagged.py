"""From the graph's outputs to entities, and to labelled sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from kerascrf.data.packing import cut
from kerascrf.inference.documents import Documents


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
        spans = scheme != "plain"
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

    def entities(self) -> list[list[Entity]]:
        """Those of each document."""
        documents, tokens = self.documents, self.documents.tokens
        first, after, confidence = self._runs()
        chosen = ~self.labels.outside[self.tags[first]] & (confidence >= self.min_confidence)
        first, after, confidence = first[chosen], after[chosen], confidence[chosen]
        bounds = first.searchsorted(documents.firsts)
        offsets = documents.offsets.repeat(np.diff(bounds))
        starts, ends, text = tokens.starts[first] - offsets, tokens.ends[after - 1] - offsets, tokens.text
        columns = (starts, ends, offsets, self.labels.types[self.tags[first]], confidence)
        found: list[Entity] = [
            {"start": start, "end": end, "label": label, "text": text[at + start : at + end], "confidence": chance}
            for start, end, at, label, chance in zip(*(column.tolist() for column in columns), strict=True)
        ]
        return cut(found, bounds)

    def sentences(self) -> Iterator[tuple[list[str], list[str]]]:
        """The tokens and labels of each sentence."""
        tokens, labels = self.documents.tokens, self.labels.names[self.tags]
        first, after, confidence = self._runs()
        labels[(confidence < self.min_confidence).repeat(after - first)] = "O"
        return zip(cut(tokens.words(), tokens.bounds), cut(labels.tolist(), tokens.bounds), strict=True)

    def _runs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first token of each entity or outside token, the one after its last, and its confidence."""
        bounds = np.append(np.flatnonzero(~self.labels.continues[self.tags]), len(self.tags))
        # float32 holds no more than six decimals of a probability.
        return bounds[:-1], bounds[1:], self.span_confidence[bounds[:-1]].astype(float).round(6)
