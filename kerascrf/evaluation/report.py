"""All that `kerascrf evaluate` tells of a model on a corpus."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from kerascrf._system.terminal import quote, table
from kerascrf.data import Corpus, Sentence
from kerascrf.data.schemes import TokenSpan, output_scheme
from kerascrf.evaluation.calibration import Calibration, calibrate
from kerascrf.evaluation.intervals import bootstrap
from kerascrf.evaluation.labelled_file import check_task
from kerascrf.evaluation.mistakes import KINDS, Mistake, mistakes
from kerascrf.evaluation.reference import Reference
from kerascrf.evaluation.scores import Counts, Scores, score, units, where_known

log = logging.getLogger(__name__)
UNITS = {"entities": "entities", "segmentation": "words", "tags": "tokens"}  # what each task counts


class Prediction(Protocol):
    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def span_confidence(self) -> Any: ...  # a float for each token


class Tagger(Protocol):
    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def task(self) -> str: ...

    @property
    def metadata(self) -> Mapping[str, Any]: ...

    def tag(self, sentences: list[list[str]], /) -> list[list[str]]: ...

    def predict(self, sentences: list[list[str]], /) -> Sequence[Prediction]: ...


@dataclass(frozen=True)
class Comparison:
    """One sentence's gold entities beside the model's."""

    sentence: Sentence
    gold: list[TokenSpan]
    found: dict[TokenSpan, float]  # with their confidences
    mistakes: list[Mistake]

    @property
    def correct(self) -> set[TokenSpan]:
        return self.found.keys() & self.gold


@dataclass(frozen=True)
class Report:
    corpus: Corpus
    comparisons: list[Comparison]
    scores: Scores
    strict: Scores
    intervals: dict[str, tuple[float, float]]
    calibration: Calibration
    unseen: Counts | None  # of the gold entities whose text is no entity of the training corpus
    unknown: dict[str, int]  # the types that only the file has, with their counts

    @property
    def errors(self) -> dict[str, int]:
        counts = Counter(mistake.kind for comparison in self.comparisons for mistake in comparison.mistakes)
        return {kind: counts[kind] for kind in KINDS}

    def to_dict(self) -> dict[str, Any]:
        return self.scores.to_dict() | {
            "task": self.corpus.task,
            "sentences": len(self.corpus.sentences),
            "tokens": self.corpus.token_count,
            "strict": self.strict.to_dict(),
            "intervals": self.intervals,
            "unseen": self.unseen and {"recall": self.unseen.recall, "support": self.unseen.support},
            "errors": self.errors,
            "calibration": asdict(self.calibration),
            "unknown_types": self.unknown,
        }

    def facts(self) -> list[tuple[str, str]]:
        """The figures beside the table of types, as names and values."""
        task, (low, high) = self.corpus.task, self.intervals["f1"]
        name = {"entities": "F1", "segmentation": "Word F1", "tags": "Accuracy"}[task]
        facts = [(name, f"{100 * self.scores.f1:.2f}"), ("95% interval", f"{100 * low:.2f} to {100 * high:.2f}")]
        if task != "tags":
            facts += [("Strict F1", f"{100 * self.strict.f1:.2f}")]
            facts += [("Token accuracy", f"{100 * self.scores.accuracy:.2f}")]
        if self.unseen and self.unseen.support:
            facts += [(f"Recall on {self.unseen.support:,} unseen {UNITS[task]}", f"{100 * self.unseen.recall:.2f}")]
        return [*facts, ("Calibration error", f"{100 * self.calibration.error:.2f}")]

    def text(self) -> str:
        parts = [self.scores.table(), table(self.facts())]
        if self.corpus.task == "entities":
            parts.append(table([["mistakes", "count"], *([kind, f"{count:,}"] for kind, count in self.errors.items())]))
        return "\n\n".join(parts)


def score_tagger(tagger: Tagger, corpus: Corpus) -> Scores:
    """Tag a corpus, and give its precision, recall and F1 alone."""
    reference = Reference(corpus, tagger.metadata)
    return reference.score(reference.align(tagger.tag(reference.sentences)))


def evaluate(tagger: Tagger, corpus: Corpus, train: Corpus | None = None) -> Report:
    """Tag a corpus, as `read_for` gives it, and judge the result."""
    check_task(corpus, tagger.task)
    scheme = output_scheme(corpus.scheme)
    reference = Reference(corpus, tagger.metadata)
    predictions = tagger.predict(reference.sentences)
    labels = [prediction.labels for prediction in predictions]
    corpus, found = reference.corpus, reference.align(labels)
    confidences = reference.align_confidences(labels, [prediction.span_confidence for prediction in predictions])
    comparisons = [_comparison(*each, scheme) for each in zip(corpus.sentences, found, confidences, strict=True)]
    scores = reference.score(found)
    known = {label if scheme == "plain" else label[2:] for label in tagger.labels}
    unknown = {kind: counts.support for kind, counts in scores.types.items() if kind not in known}
    if unknown:
        listed = ", ".join(f"{quote(kind)} ({count:,})" for kind, count in list(unknown.items())[:20])
        log.warning(
            "The model never learnt these types, and they count as missed: %s", listed + ", …" * (len(unknown) > 20)
        )
    return Report(
        corpus,
        comparisons,
        scores,
        score([sentence.strict or sentence.labels for sentence in corpus.sentences], found, scheme, strict=True),
        bootstrap(Counts(len(each.correct), len(each.found), len(each.gold)) for each in comparisons),
        calibrate(pair for comparison in comparisons for pair in _confidences(comparison)),
        _unseen(comparisons, train) if train else None,
        unknown,
    )


def _comparison(sentence: Sentence, labels: list[str], by_token: Sequence[float], scheme: str) -> Comparison:
    gold, found = units(sentence.labels, scheme), units(where_known(sentence.labels, labels), scheme)
    confidences = {entity: float(by_token[entity[0]]) for entity in found}
    return Comparison(sentence, gold, confidences, mistakes(gold, found))


def _confidences(comparison: Comparison) -> list[tuple[float, bool]]:
    correct = comparison.correct
    return [(confidence, entity in correct) for entity, confidence in comparison.found.items()]


def _unseen(comparisons: list[Comparison], train: Corpus) -> Counts:
    # Tokens are joined without spaces, so that two tokenisations of one name are the same name.
    seen = {
        "".join(sentence.tokens[start:end])
        for sentence in train.sentences
        for start, end, _ in units(sentence.labels, train.scheme)
    }
    hits = [
        entity in comparison.found
        for comparison in comparisons
        for entity in comparison.gold
        if "".join(comparison.sentence.tokens[entity[0] : entity[1]]) not in seen
    ]
    return Counts(sum(hits), sum(hits), len(hits))
