"""Turning a model's tags and confidences into entities, and into labelled sentences."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import Literal, NotRequired, TypedDict

import numpy as np

from kerascrf.data.schemes import continues_entity, entities, entity_type, spans_to_labels
from kerascrf.text.documents import Documents
from kerascrf.text.packing import cut

CONFIDENCE_DECIMALS = 6  # float32 holds no more of a probability


class Entity(TypedDict):
    """An entity, a word of a segmentation model, or a token with a plain label.

    Attributes:
        start: its offset in the text, in code points.
        end: the offset after its last character.
        label: its type, which is empty for a word.
        text: its characters.
        confidence: the probability of exactly this span with this label, given the rules.
        source: whether the model or a rule found it. A rule's confidence is 1.
    """

    start: int
    end: int
    label: str
    text: str
    confidence: float
    source: Literal["model", "rule"]


class Intent(TypedDict):
    """The label of a whole text.

    Attributes:
        label: one of the model's intents.
        confidence: its probability.
    """

    label: str
    confidence: float


class Record(TypedDict):
    """A text with all that was found in it, as `kerascrf tag` writes it.

    Attributes:
        text: the text as it was given.
        entities: from left to right.
        intent: only from a model with intents. It is None for a text without tokens.
    """

    text: str
    entities: list[Entity]
    intent: NotRequired[Intent | None]


@dataclass(frozen=True)
class Prediction:
    """The labels of one sentence, with their probabilities.

    Attributes:
        labels: the label of each token.
        confidence: the probability of each token's label.
        span_confidence: the probability of the whole entity that holds each token; outside entities, `confidence`.
        intent: that of the sentence's document, if the model has intents and the document has a token.
        probabilities: float32 [tokens, labels], if asked for: each token's probability for each of `Tagger.labels`.
    """

    labels: list[str]
    confidence: list[float]
    span_confidence: list[float]
    intent: Intent | None = None
    probabilities: np.ndarray | None = field(default=None, compare=False)


class LabelTable:
    """What each of a model's tags means, as arrays that tags index.

    Attributes:
        scheme: the tagging scheme.
        names: each tag's label.
        types: its entity type, or None.
        outside: whether it marks no entity.
        continues: whether it goes on with the entity before it. Decoded paths are legal, so the label alone tells.
    """

    def __init__(self, labels: Sequence[str], scheme: str) -> None:
        self.scheme = scheme
        self.names = np.array(labels, object)
        self.types = np.array([entity_type(label, scheme) for label in labels], object)
        self.outside = np.array([each is None for each in self.types])
        self.continues = np.array([continues_entity(label, scheme) for label in labels])


@dataclass(frozen=True, repr=False)
class Tagged:
    """Documents with a model's outputs, to be read as entities or as labelled sentences.

    A notebook shows the first texts with their entities marked.

    Attributes:
        documents: the texts and their tokens.
        labels: what the tags mean.
        tags: int [tokens].
        span_confidence: float32 [tokens].
        min_confidence: spans that are less probable count as not found.
        is_space: bool [tokens]. Some models read spaces as tokens, but no entity starts or ends with one.
        is_from_rule: bool [tokens], whether a rule gave the tag.
        intents: if the model has intents, that of each document, or None for one without tokens.
    """

    documents: Documents
    labels: LabelTable
    tags: np.ndarray
    span_confidence: np.ndarray
    min_confidence: float
    is_space: np.ndarray
    is_from_rule: np.ndarray
    intents: list[Intent | None] | None = None

    def __repr__(self) -> str:
        entity_count = sum(map(len, self.entities()))
        return f"<Tagged: texts={len(self.documents.texts):_}, tokens={len(self.tags):_}, entities={entity_count:_}>"

    def _repr_html_(self) -> str:
        from kerascrf.inference.notebook import tagged_html  # which imports this module

        return tagged_html(self)

    def records(self) -> list[Record]:
        """Return each document's text with its entities and any intent."""
        pairs = zip(self.documents.texts, self.entities(), strict=True)
        records: list[Record] = [{"text": text, "entities": found} for text, found in pairs]
        if self.intents is not None:
            for record, intent in zip(records, self.intents, strict=True):
                record["intent"] = intent
        return records

    def entities(self) -> list[list[Entity]]:
        """Return the entities of each document, from left to right."""
        firsts, afters, confidences = self._spans()
        first_tags = self.tags[firsts]
        firsts = firsts + self.is_space[firsts]
        afters = afters - self.is_space[afters - 1]
        kept = ~self.labels.outside[first_tags] & (confidences >= self.min_confidence) & (firsts < afters)
        firsts, afters, confidences = firsts[kept], afters[kept], confidences[kept]
        types = self.labels.types[first_tags[kept]]

        # Tokens count characters in all the texts joined, and entities in their own text.
        tokens = self.documents.tokens
        bounds = firsts.searchsorted(self.documents.firsts)  # [documents + 1], among the entities
        offsets = self.documents.offsets.repeat(bounds[1:] - bounds[:-1])
        starts, ends = tokens.starts[firsts], tokens.ends[afters - 1]
        columns = (starts, ends, offsets, types, confidences, self.is_from_rule[firsts])
        rows = zip(*map(np.ndarray.tolist, columns), strict=True)
        found: list[Entity] = [
            {
                "start": start - offset,
                "end": end - offset,
                "label": label,
                "text": tokens.text[start:end],
                "confidence": confidence,
                "source": "rule" if is_from_rule else "model",
            }
            for start, end, offset, label, confidence, is_from_rule in rows
        ]
        return cut(found, bounds)

    def sentences(self, whole_documents: bool = False) -> Iterator[tuple[list[str], list[str]]]:
        """Yield the tokens and labels of each sentence, or with `whole_documents` of each document."""
        tokens = self.documents.tokens
        labels = self.labels.names[self.tags]
        firsts, afters, confidences = self._spans()
        is_unsure = (confidences < self.min_confidence).repeat(afters - firsts)
        labels[is_unsure] = "O"
        bounds = self.documents.firsts if whole_documents else tokens.bounds
        pairs = zip(cut(tokens.words(), bounds), cut(labels.tolist(), bounds), strict=True)
        is_raw_text = self.documents.normalized is not None  # a caller's own tokens all come back, whatever they hold
        return starmap(self._without_spaces, pairs) if is_raw_text and self.is_space.any() else pairs

    def _without_spaces(self, tokens: list[str], labels: list[str]) -> tuple[list[str], list[str]]:
        """Drop the tokens that are spaces, and label the same entities on the rest."""
        kept = [index for index, token in enumerate(tokens) if not token.isspace()]
        moved = [(bisect_left(kept, first), bisect_left(kept, after), kind) for first, after, kind in entities(labels)]
        spans = [(first, after, kind) for first, after, kind in moved if first < after]
        return [tokens[index] for index in kept], spans_to_labels(spans, len(kept), self.labels.scheme)

    def _spans(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Group the tokens into spans, each an entity or one outside token.

        Returns:
            For each span, the index of its first token, that of the token after its last, and its confidence.
        """
        starts_span = ~self.labels.continues[self.tags]
        [bounds] = np.concatenate([starts_span, [True]]).nonzero()
        firsts, afters = bounds[:-1], bounds[1:]
        return firsts, afters, self.span_confidence[firsts].astype(float).round(CONFIDENCE_DECIMALS)
