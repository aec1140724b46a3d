"""Error analysis: the mistakes of a sentence by kind, and the confusion matrix of a corpus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kerascrf.data import Sentence
from kerascrf.data.schemes import TokenSpan
from kerascrf.evaluation.scores import scored_spans, where_known

MISTAKE_KINDS = ("boundary", "type", "missed", "spurious")
MOST_CONFUSION_TYPES = 20
# Rows and columns of a confusion matrix. A type never has spaces around it, so these cannot be taken for one.
OTHER, BOUNDARY, NOTHING = " other types", " wrong boundary", " nothing"
_LONG_WORD = 5  # characters; from here on, words share one row


class Mistake(NamedTuple):
    """A gold entity and the one that the model found in its place. Either may be missing."""

    kind: str  # one of MISTAKE_KINDS
    gold: TokenSpan | None
    found: TokenSpan | None

    @property
    def start(self) -> int:
        return min(start for start, _, _ in filter(None, (self.gold, self.found)))

    @property
    def end(self) -> int:
        return max(end for _, end, _ in filter(None, (self.gold, self.found)))


@dataclass(frozen=True)
class SentenceResult:
    """One sentence's gold entities beside the model's."""

    sentence: Sentence
    gold: list[TokenSpan]
    found: dict[TokenSpan, float]  # with their confidences
    mistakes: list[Mistake]  # in the order of the text

    @property
    def correct(self) -> set[TokenSpan]:
        return self.found.keys() & self.gold


def judge_sentence(
    sentence: Sentence, labels: list[str], span_confidence: Sequence[float], scheme: str
) -> SentenceResult:
    """Compare a model's labels for a sentence with the gold ones.

    Args:
        sentence: with its gold labels.
        labels: the model's, one for each token.
        span_confidence: for each token, the confidence of the found entity that holds it.
        scheme: that of both sets of labels.
    """
    gold = scored_spans(sentence.labels, scheme)
    found = scored_spans(where_known(sentence.labels, labels), scheme)
    confidences = {(start, end, kind): float(span_confidence[start]) for start, end, kind in found}
    return SentenceResult(sentence, gold, confidences, _find_mistakes(gold, found))


def _find_mistakes(gold: list[TokenSpan], found: list[TokenSpan]) -> list[Mistake]:
    """List one mistake for each gold entity that was not found exactly, and each found one that touches no gold."""
    found_at = _by_position(found)
    touched = set()
    mistakes = []
    for entity in gold:
        start, end, _ = entity
        overlapping = [found_at[position] for position in range(start, end) if position in found_at]
        touched.update(overlapping)
        if not overlapping:
            mistakes.append(Mistake("missed", entity, None))
        elif overlapping[0] != entity:
            kind = "type" if overlapping[0][:2] == (start, end) else "boundary"
            mistakes.append(Mistake(kind, entity, overlapping[0]))
    mistakes += [Mistake("spurious", None, entity) for entity in found if entity not in touched]
    return sorted(mistakes, key=lambda mistake: (mistake.start, mistake.end))


def _by_position(spans: Iterable[TokenSpan]) -> dict[int, TokenSpan]:
    return {position: (start, end, kind) for start, end, kind in spans for position in range(start, end)}


@dataclass(frozen=True)
class ConfusionMatrix:
    """For each gold type, what the model made of it."""

    rows: list[str]  # gold
    columns: list[str]  # found
    counts: Counter[tuple[str, str]]  # by row and column

    def total(self, row: str) -> int:
        return sum(self.counts[row, column] for column in self.columns)


def confusion_matrix(results: Iterable[SentenceResult], task: str) -> ConfusionMatrix:
    """Count how often each gold type was taken for each other. Only the most confused types get rows of their own.

    Args:
        results: of each sentence.
        task: that of the corpus. In segmentation, words have no types, so they go by their length.
    """
    pairs_of = _word_length_pairs if task == "segmentation" else _type_pairs
    pairs = Counter(pair for result in results for pair in pairs_of(result))

    confusions: Counter[str] = Counter()  # of every type, even one that has none
    for (row, column), count in pairs.items():
        for name in {row, column} - {BOUNDARY, NOTHING}:
            confusions[name] += 0 if row == column else count
    types = sorted(name for name, _ in confusions.most_common(MOST_CONFUSION_TYPES))

    shown = {*types, BOUNDARY, NOTHING}
    counts: Counter[tuple[str, str]] = Counter()
    for (row, column), count in pairs.items():
        counts[row if row in shown else OTHER, column if column in shown else OTHER] += count
    if len(confusions) > MOST_CONFUSION_TYPES:
        types.append(OTHER)
    if task != "entities":
        return ConfusionMatrix(types, types, counts)
    return ConfusionMatrix([*types, NOTHING], [*types, BOUNDARY, NOTHING], counts)


def _type_pairs(result: SentenceResult) -> Iterator[tuple[str, str]]:
    """Give the row and column of each correct entity and each mistake."""
    for _, _, kind in result.correct:
        yield kind, kind
    for mistake in result.mistakes:
        gold_type = mistake.gold[2] if mistake.gold else NOTHING
        found_type = mistake.found[2] if mistake.found else NOTHING
        yield gold_type, BOUNDARY if mistake.kind == "boundary" else found_type


def _word_length_pairs(result: SentenceResult) -> Iterator[tuple[str, str]]:
    """Give the length of each gold word, and that of the found word which holds its first character."""
    found_at = _by_position(result.found)
    for word in result.gold:
        if found := found_at.get(word[0]):
            yield _length_name(word), _length_name(found)


def _length_name(word: TokenSpan) -> str:
    start, end, _ = word
    return str(end - start) if end - start < _LONG_WORD else f"{_LONG_WORD}+"
