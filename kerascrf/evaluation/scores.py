"""Precision, recall and F1 with their intervals, overall and by type."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import eq
from typing import Any

import numpy as np

from kerascrf._system.terminal import table
from kerascrf.data import Sentence
from kerascrf.data.label_spelling import UNKNOWN
from kerascrf.data.schemes import SCHEMES, TokenSpan, entities, legal_entities
from kerascrf.evaluation.intervals import Estimate, Trials, Units, choose_units, estimate_share

Labels = Sequence[Sequence[str]]  # a list for each sentence

MAIN_SCORE = {"entities": "F1", "segmentation": "Word F1", "tags": "Accuracy"}  # what each task calls its F1
MEASURES = ("precision", "recall", "f1")
# The trials that a spurious span and a missed one add to each measure. A correct span is one trial, and a hit.
_TRIALS_OF_MISTAKES = {"precision": (1.0, 0.0), "recall": (0.0, 1.0), "f1": (0.5, 0.5)}
_WIDEST_INTERVAL = len("(10.0-90.0)")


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
class Tally:
    """Where the spans of one type lie: for each span, the number of its unit of resampling."""

    correct: list[int] = field(default_factory=list)
    spurious: list[int] = field(default_factory=list)
    missed: list[int] = field(default_factory=list)

    def counts(self) -> Counts:
        correct = len(self.correct)
        return Counts(correct, correct + len(self.spurious), correct + len(self.missed))


@dataclass(frozen=True)
class Scores(Counts):
    """Micro-averaged precision, recall and F1, with those of each type. `estimate` gives any with its interval.

    Attributes:
        accuracy: the share of tokens whose label is right.
        types: the counts of each entity type, or of each plain label.
        units: what the intervals resample, such as documents.
        tallies: in which of those the spans of each type lie.
    """

    accuracy: float
    types: dict[str, Counts]
    units: Units = field(repr=False, compare=False)
    tallies: dict[str, Tally] = field(repr=False, compare=False)

    def estimate(self, measure: str = "f1", kind: str | None = None) -> Estimate:
        """Give a score with its 95% interval, which prints as `93.18 (81.4-98.7)`.

        Args:
            measure: "precision", "recall" or "f1".
            kind: one type. By default, all together.
        """
        return estimate_share(self.trials(measure, kind), self.units.count)

    def intervals(self, kind: str | None = None) -> dict[str, tuple[float, float]]:
        """Give the low and the high end of the 95% intervals of "precision", "recall" and "f1"."""
        estimates = {measure: self.estimate(measure, kind) for measure in MEASURES}
        return {measure: (estimate.low, estimate.high) for measure, estimate in estimates.items()}

    def trials(self, measure: str = "f1", kind: str | None = None) -> Trials:
        """Count the hits and the trials of each unit, whose sums make the score."""
        chosen = self.tallies.values() if kind is None else [self.tallies.get(kind, Tally())]
        correct = [unit for tally in chosen for unit in tally.correct]
        spurious = [unit for tally in chosen for unit in tally.spurious]
        missed = [unit for tally in chosen for unit in tally.missed]
        units, unit_of_span = np.unique(np.array(correct + spurious + missed, int), return_inverse=True)
        trials_of_span = np.repeat([1, *_TRIALS_OF_MISTAKES[measure]], [len(correct), len(spurious), len(missed)])
        hits = np.bincount(unit_of_span[: len(correct)], minlength=len(units))
        trials = np.bincount(unit_of_span, trials_of_span)
        return dict(zip(units.tolist(), zip(hits.tolist(), trials.tolist(), strict=True), strict=True))

    def to_dict(self) -> dict[str, Any]:
        types = {kind: counts.to_dict() | {"intervals": self.intervals(kind)} for kind, counts in self.types.items()}
        overall = {"intervals": self.intervals(), "resampled": self.units.name, "accuracy": self.accuracy}
        return super().to_dict() | overall | {"types": types}

    def table(self) -> str:
        """Lay the scores and their intervals out for a terminal, with a row for each type."""
        rows = [["", *(f"{name} {'':{_WIDEST_INTERVAL}}" for name in ("precision", "recall", "F1")), "support"]]
        for kind, counts in [*self.types.items(), (None, self)]:
            if kind != "":  # the words of a segmentation have no type
                cells = [aligned(self.estimate(measure, kind)) for measure in MEASURES]
                rows.append([kind or "overall", *cells, f"{counts.support:,}"])
        return f"{table(rows)}\n{self.units.explanation()}"


def aligned(estimate: Estimate) -> str:
    """Write a score with its interval for a right-aligned column, in which the scores then stand below each other."""
    interval = f"({estimate.interval()})"
    return f"{percent(estimate.value)} {interval:{_WIDEST_INTERVAL}}"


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


def score_sentences(gold: Sequence[Sentence], found: Labels, scheme: str) -> Scores:
    """Score the labels that were found for these sentences, with intervals that resample their documents.

    For one score over the folds of a cross-validation, give the held-out sentences of all folds together.
    """
    documents = [sentence.document for sentence in gold]
    return score([sentence.labels for sentence in gold], found, scheme, documents=documents)


def score(
    gold: Labels, found: Labels, scheme: str, strict: bool = False, documents: Sequence[int | None] | None = None
) -> Scores:
    """Compute precision, recall and F1 as conlleval does: an entity is right if its start, end and type all are.

    Args:
        gold: a list of labels for each sentence. Tokens whose label is unknown do not count.
        found: the predicted labels, in the same shape.
        scheme: that of both, such as "BIO" or "BIOES". Under "plain" each token counts, so F1 is the accuracy.
        strict: whether to count only the entities whose labels are legal in the scheme.
        documents: for the intervals, an id for each sentence. Neighbours with one id are one document.

    Returns:
        The scores, overall and by type.
    """
    if scheme not in SCHEMES:
        raise ValueError(f"scheme: expected one of {', '.join(SCHEMES)}, but got {scheme!r}")
    if any(isinstance(labels, str) for labels in (*gold[:1], *found[:1])):
        raise ValueError("expected a list of labels for each sentence, but got a string")
    if documents is not None and len(documents) != len(gold):
        raise ValueError(f"expected a document for each of {len(gold)} sentences, but got {len(documents)}")

    units = choose_units(list(map(len, gold)), documents)
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    equal_tokens = unknown_tokens = 0
    for sentence, (gold_labels, found_labels) in enumerate(zip(gold, found, strict=True)):
        if len(gold_labels) != len(found_labels):
            raise ValueError(f"expected {len(gold_labels)} labels for a sentence, but got {len(found_labels)}")
        found_labels = where_known(gold_labels, found_labels)
        unknown_tokens += gold_labels.count(UNKNOWN)
        equal_tokens += sum(map(eq, gold_labels, found_labels))
        gold_spans = set(scored_spans(gold_labels, scheme, strict))
        found_spans = gold_spans if gold_labels == found_labels else set(scored_spans(found_labels, scheme, strict))
        for start, _, kind in gold_spans & found_spans:
            tallies[kind].correct.append(units.number(sentence, start))
        for start, _, kind in found_spans - gold_spans:
            tallies[kind].spurious.append(units.number(sentence, start))
        for start, _, kind in gold_spans - found_spans:
            tallies[kind].missed.append(units.number(sentence, start))

    types = {kind: tallies[kind].counts() for kind in sorted(tallies)}
    known_tokens = sum(map(len, gold)) - unknown_tokens
    return Scores(
        correct=sum(counts.correct for counts in types.values()),
        found=sum(counts.found for counts in types.values()),
        support=sum(counts.support for counts in types.values()),
        accuracy=(equal_tokens - unknown_tokens) / max(known_tokens, 1),
        types=types,
        units=units,
        tallies=dict(tallies),
    )
