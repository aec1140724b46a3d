"""The confusion matrix of a report: for each gold type, what the model made of it."""

from collections import Counter
from dataclasses import dataclass

from kerascrf.evaluation.report import Report

MOST_TYPES = 20
# A type never has spaces around it, so these cannot be taken for one.
OTHER, BOUNDARY, NOTHING = " other types", " wrong boundary", " nothing"


@dataclass(frozen=True)
class Confusion:
    rows: list[str]  # gold
    columns: list[str]  # found
    counts: Counter[tuple[str, str]]

    def total(self, row: str) -> int:
        return sum(self.counts[row, column] for column in self.columns)


def confusion(report: Report) -> Confusion:
    """Count by entity. Words have no types, so they go by their length. Only the most confused types get a row."""
    pairs: Counter[tuple[str, str]] = Counter()
    for comparison in report.comparisons:
        if report.corpus.task == "segmentation":
            found_at = {position: word for word in comparison.found for position in range(*word[:2])}
            pairs.update((_length(word), _length(found_at[word[0]])) for word in comparison.gold if word[0] in found_at)
            continue
        pairs.update((kind, kind) for _, _, kind in comparison.correct)
        for kind, gold, found in comparison.mistakes:
            pairs[gold[2] if gold else NOTHING, BOUNDARY if kind == "boundary" else found[2] if found else NOTHING] += 1

    confused: Counter[str] = Counter()
    for (row, column), count in pairs.items():
        for name in {row, column} - {BOUNDARY, NOTHING}:
            confused[name] += count * (row != column)
    types = sorted(name for name, _ in confused.most_common(MOST_TYPES))
    kept = {*types, BOUNDARY, NOTHING}
    counts: Counter[tuple[str, str]] = Counter()
    for (row, column), count in pairs.items():
        counts[row if row in kept else OTHER, column if column in kept else OTHER] += count
    types += [OTHER] * (len(confused) > MOST_TYPES)
    if report.corpus.task != "entities":
        return Confusion(types, types, counts)
    return Confusion([*types, NOTHING], [*types, BOUNDARY, NOTHING], counts)


def _length(word: tuple[int, int, str]) -> str:
    return str(length) if (length := word[1] - word[0]) < 5 else "5+"
