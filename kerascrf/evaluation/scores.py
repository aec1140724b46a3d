"""Precision, recall and F1, overall and by type."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import eq
from typing import Any

from kerascrf._system.terminal import table
from kerascrf.data import Sentence
from kerascrf.data.schemes import SCHEMES, TokenSpan, entities, legal_entities
from kerascrf.data.spelling import UNKNOWN

Labels = Sequence[Sequence[str]]  # a list for each sentence


@dataclass(frozen=True)
class Counts:
    correct: int
    found: int
    support: int  # how many the gold labels hold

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
        return [*(f"{100 * share:.2f}" for share in (self.precision, self.recall, self.f1)), f"{self.support:,}"]


@dataclass(frozen=True)
class Scores(Counts):
    accuracy: float  # the share of tokens whose label is right
    types: dict[str, Counts]

    def to_dict(self) -> dict[str, Any]:
        types = {kind: counts.to_dict() for kind, counts in self.types.items()}
        return super().to_dict() | {"accuracy": self.accuracy, "types": types}

    def table(self) -> str:
        types = [[kind, *counts.cells()] for kind, counts in self.types.items() if kind]
        return table([["", "precision", "recall", "F1", "support"], *types, ["overall", *self.cells()]])


def units(labels: Sequence[str], scheme: str, strict: bool = False) -> list[TokenSpan]:
    """What is counted in a sentence: its entities or words, or each token if the labels are plain.

    conlleval counts whatever it can make of an illegal sequence. Strict counting leaves it out.
    """
    if scheme == "plain":
        return [(position, position + 1, label) for position, label in enumerate(labels) if label != UNKNOWN]
    return legal_entities(labels, scheme) if strict else entities(labels)


def where_known(gold: Sequence[str], found: Sequence[str]) -> list[str]:
    """`found`, but unknown wherever `gold` is: there nothing counts as right or wrong."""
    if UNKNOWN not in gold:
        return list(found)
    return [UNKNOWN if wanted == UNKNOWN else given for wanted, given in zip(gold, found, strict=True)]


def disagreements(sentences: Sequence[Sentence], found: Labels) -> list[tuple[Sentence, list[str]]]:
    """The sentences whose known labels are not those found, each with the latter."""
    pairs = (
        (sentence, where_known(sentence.labels, labels)) for sentence, labels in zip(sentences, found, strict=True)
    )
    return [(sentence, labels) for sentence, labels in pairs if sentence.labels != labels]


def score(gold: Labels, found: Labels, scheme: str, strict: bool = False) -> Scores:
    """Score labels against the gold ones. An entity is right if its start, end and type all are."""
    if scheme not in SCHEMES:
        raise ValueError(f"scheme: expected one of {', '.join(SCHEMES)}, but got {scheme!r}")
    if any(isinstance(labels, str) for labels in (*gold[:1], *found[:1])):
        raise ValueError("expected a list of labels for each sentence, but got a string")
    correct: list[TokenSpan] = []
    missed: list[TokenSpan] = []
    spurious: list[TokenSpan] = []
    right = unknown = 0
    for wanted, given in zip(gold, found, strict=True):
        if len(wanted) != len(given):
            raise ValueError(f"expected {len(wanted)} labels for a sentence, but got {len(given)}")
        given, unknown = where_known(wanted, given), unknown + wanted.count(UNKNOWN)
        if wanted == given:
            correct += units(wanted, scheme, strict)
            right += len(wanted)
        else:
            wanted_units, given_units = set(units(wanted, scheme, strict)), set(units(given, scheme, strict))
            correct += wanted_units & given_units
            missed += wanted_units - given_units
            spurious += given_units - wanted_units
            right += sum(map(eq, wanted, given))
    hits, misses, extras = (Counter(kind for _, _, kind in group) for group in (correct, missed, spurious))
    types = {
        kind: Counts(hits[kind], hits[kind] + extras[kind], hits[kind] + misses[kind])
        for kind in sorted({*hits, *misses, *extras})
    }
    accuracy = (right - unknown) / max(sum(map(len, gold)) - unknown, 1)
    return Scores(len(correct), len(correct) + len(spurious), len(correct) + len(missed), accuracy, types)
