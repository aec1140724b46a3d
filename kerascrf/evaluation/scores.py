"""Precision, recall and F1, overall and by type."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import eq
from typing import Any

from kerascrf._system.terminal import table
from kerascrf.data import Sentence
from kerascrf.data.label_spelling import UNKNOWN
from kerascrf.data.schemes import SCHEMES, TokenSpan, entities, legal_entities

Labels = Sequence[Sequence[str]]  # a list for each sentence


def percent(share: float) -> str:
    """Write a share from 0 to 1 in per cent, with two decimals and no sign."""
    return f"{100 * share:.2f}"


@dataclass(frozen=True)
class Counts:
    """The counts behind precision, recall and F1, which are shares from 0 to 1.

    Attributes:
        correct: the entities that were found and are gold.
        found: all that were found.
        support: all that the gold labels hold.
    """

    correct: int
    found: int
    support: int

    @property
    def precision(self) -> float:
        return self.correct / max(self.found, 1)

    @property
    def recall(self) -> float:
        return self.correct / max(self.support, 1)

    @property
    def f1(self) -> float:
        return 2 * self.correct / max(self.found + self.support, 1)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("precision", "recall", "f1", "support", "found", "correct")}

    def cells(self) -> list[str]:
        """Format precision, recall, F1 and support as the cells of a table's row."""
        return [percent(self.precision), percent(self.recall), percent(self.f1), f"{self.support:,}"]


@dataclass(frozen=True)
class Scores(Counts):
    """Micro-averaged precision, recall and F1, with those of each type.

    Attributes:
        accuracy: the share of tokens whose label is right.
        types: the counts of each entity type, or of each plain label.
    """

    accuracy: float
    types: dict[str, Counts]

    def to_dict(self) -> dict[str, Any]:
        types = {kind: counts.to_dict() for kind, counts in self.types.items()}
        return super().to_dict() | {"accuracy": self.accuracy, "types": types}

    def table(self) -> str:
        """Lay the scores out for a terminal, with a row for each type."""
        types = [[kind, *counts.cells()] for kind, counts in self.types.items() if kind]
        return table([["", "precision", "recall", "F1", "support"], *types, ["overall", *self.cells()]])


def scored_spans(labels: Sequence[str], scheme: str, strict: bool = False) -> list[TokenSpan]:
    """Find the spans that scoring counts in a sentence: its entities or words, or each token if the labels are plain.

    Args:
        labels: one for each token.
        scheme: theirs.
        strict: whether to leave out an illegal sequence. conlleval counts whatever it can make of one.

    Returns:
        The start, exclusive end and type of each span, in order.
    """
    if scheme == "plain":
        return [(position, position + 1, label) for position, label in enumerate(labels) if label != UNKNOWN]
    return legal_entities(labels, scheme) if strict else entities(labels)


def where_known(gold: Sequence[str], found: Sequence[str]) -> list[str]:
    """Mask the found labels wherever the gold one is unknown, since there nothing counts as right or wrong."""
    if UNKNOWN not in gold:
        return list(found)
    return [UNKNOWN if gold_label == UNKNOWN else label for gold_label, label in zip(gold, found, strict=True)]


def disagreements(sentences: Sequence[Sentence], found: Labels) -> list[tuple[Sentence, list[str]]]:
    """List the sentences whose known labels differ from the found ones, each with the latter."""
    differing = []
    for sentence, labels in zip(sentences, found, strict=True):
        known = where_known(sentence.labels, labels)
        if known != sentence.labels:
            differing.append((sentence, known))
    return differing


def score(gold: Labels, found: Labels, scheme: str, strict: bool = False) -> Scores:
    """Compute precision, recall and F1 as conlleval does: an entity is right if its start, end and type all are.

    Args:
        gold: a list of labels for each sentence. Tokens whose label is unknown do not count.
        found: the predicted labels, in the same shape.
        scheme: that of both, such as "BIO" or "BIOES". Under "plain" each token counts, so F1 is the accuracy.
        strict: whether to count only the entities whose labels are legal in the scheme.

    Returns:
        The scores, overall and by type.
    """
    if scheme not in SCHEMES:
        raise ValueError(f"scheme: expected one of {', '.join(SCHEMES)}, but got {scheme!r}")
    if any(isinstance(labels, str) for labels in (*gold[:1], *found[:1])):
        raise ValueError("expected a list of labels for each sentence, but got a string")
    correct: list[TokenSpan] = []
    missed: list[TokenSpan] = []
    spurious: list[TokenSpan] = []
    equal_tokens = unknown_tokens = 0
    for gold_labels, found_labels in zip(gold, found, strict=True):
        if len(gold_labels) != len(found_labels):
            raise ValueError(f"expected {len(gold_labels)} labels for a sentence, but got {len(found_labels)}")
        found_labels = where_known(gold_labels, found_labels)
        unknown_tokens += gold_labels.count(UNKNOWN)
        if gold_labels == found_labels:
            correct += scored_spans(gold_labels, scheme, strict)
            equal_tokens += len(gold_labels)
        else:
            gold_units = set(scored_spans(gold_labels, scheme, strict))
            found_units = set(scored_spans(found_labels, scheme, strict))
            correct += gold_units & found_units
            missed += gold_units - found_units
            spurious += found_units - gold_units
            equal_tokens += sum(map(eq, gold_labels, found_labels))
    hits, misses, extras = (Counter(kind for _, _, kind in group) for group in (correct, missed, spurious))
    types = {
        kind: Counts(hits[kind], hits[kind] + extras[kind], hits[kind] + misses[kind])
        for kind in sorted({*hits, *misses, *extras})
    }
    known_tokens = sum(map(len, gold)) - unknown_tokens
    accuracy = (equal_tokens - unknown_tokens) / max(known_tokens, 1)
    return Scores(len(correct), len(correct) + len(spurious), len(correct) + len(missed), accuracy, types)
