"""95% confidence intervals of a score, and of the difference between two models' scores, by the bootstrap.

Every score is a share: so many hits in so many trials, both summed over the units of a corpus, such as its documents.
A resample draws units with replacement. The plain bootstrap is too sure of a small corpus, so there are two
corrections, which change nothing in a large one:

- A few units understate how much units vary. So a resample draws three fewer than there are, which widens the interval
  about as Student's t does.
- No resample of a faultless corpus holds a mistake. So each gets one further trial, of exponentially distributed
  weight: a miss for the interval's low end and a hit for its high end, as in the Clopper-Pearson interval.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from kerascrf.text.passages import number_documents

RESAMPLES = 2000
LOW_PERCENTILE, HIGH_PERCENTILE = 2.5, 97.5
MIN_DOCUMENTS, MIN_SENTENCES = 5, 10  # fewer cannot show how much they vary
_UNITS_NOT_DRAWN = 3
_RESAMPLES_AT_ONCE = 100  # bounds the memory
_REMEMBERED_INTERVALS = 4096  # rare types often have the same counts, and a page repeats the terminal's table
_NO_TRIALS = (0, 0.0)

Trials = Mapping[int, tuple[int, float]]  # the hits and the trials of each unit that has any, by its number
Histogram = tuple[tuple[tuple[float, ...], int], ...]  # each distinct row of counts, with how many units have it


class Estimate(NamedTuple):
    """A score with its 95% interval, as shares from 0 to 1. As a string it is in per cent: `93.18 (81.4-98.7)`."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{100 * self.value:.2f} ({self.interval()})"

    def interval(self) -> str:
        """Write the interval in per cent, rounded outwards to one decimal."""
        low, high = math.floor(1000 * self.low) / 10, math.ceil(1000 * self.high) / 10
        return f"{low:.1f}-{high:.1f}".replace("100.0", "100")


class Difference(NamedTuple):
    """One score less another, with its 95% interval. As a string it is in points: `+1.20 (-0.31 to +2.75)`."""

    difference: float
    low: float
    high: float

    def __str__(self) -> str:
        return " ".join(self.parts())

    def parts(self) -> tuple[str, str]:
        """Write the difference in points, and its interval in brackets."""
        return f"{100 * self.difference:+.2f}", f"({100 * self.low:+.2f} to {100 * self.high:+.2f})"


@dataclass(frozen=True)
class Units:
    """The parts of a corpus that a resample draws whole, since the mistakes within one are not independent.

    Attributes:
        name: "documents" if there are enough of them, or else "sentences" if there are enough, or else "tokens".
        count: how many there are.
        firsts: the number of the unit in which each sentence starts.
        too_few_documents: whether the sentences come from a few documents, and so say little about other documents.
    """

    name: str
    count: int
    firsts: Sequence[int]
    too_few_documents: bool = False

    def number(self, sentence: int, token: int = 0) -> int:
        """Give the number of the unit that holds a token of a sentence."""
        return self.firsts[sentence] + (token if self.name == "tokens" else 0)

    def __str__(self) -> str:
        return f"{self.count:,} {self.name}"

    def explanation(self) -> str:
        """Tell a reader what the intervals in brackets are."""
        text = f"In brackets: the 95% interval, from resampling {self}."
        if self.too_few_documents:
            text += f" They come from fewer than {MIN_DOCUMENTS} documents, so other documents may well lie outside it."
        return text


def choose_units(lengths: Sequence[int], documents: Sequence[int | None] | None = None) -> Units:
    """Choose the largest kind of unit of which a corpus has enough.

    Args:
        lengths: the number of tokens in each sentence.
        documents: an id for each sentence. Neighbours with one id are one document, and None is a lone sentence.
    """
    if len(lengths) < MIN_SENTENCES:
        return Units("tokens", sum(lengths), list(accumulate(lengths, initial=0)))
    numbers = number_documents(documents or [None] * len(lengths)).tolist()
    document_count = numbers[-1] + 1
    if MIN_DOCUMENTS <= document_count < len(lengths):
        return Units("documents", document_count, numbers)
    return Units("sentences", len(lengths), range(len(lengths)), too_few_documents=document_count < len(lengths))


def estimate_share(trials: Trials, unit_count: int) -> Estimate:
    """Give the share of hits, with its interval.

    Args:
        trials: the hits and the trials by unit.
        unit_count: how many units there are, with those that have no trials.
    """
    if not trials:
        return Estimate(0.0, 0.0, 1.0)
    return Estimate(_share(trials), *_share_interval(_histogram(list(trials.values()), unit_count)))


def estimate_difference(before: Trials, after: Trials, unit_count: int) -> Difference:
    """Give the second model's share of hits less the first's, with its interval by the paired bootstrap.

    Both are scored on the same resamples, so that the luck which they share cancels out. The further trial is one
    that only one of them gets right. Models that do equally well in every unit differ by exactly 0.

    Args:
        before, after: each model's hits and trials, by the same units.
        unit_count: how many units there are, with those that have no trials.
    """
    if before == after:
        return Difference(0.0, 0.0, 0.0)
    rows = [(*before.get(unit, _NO_TRIALS), *after.get(unit, _NO_TRIALS)) for unit in before.keys() | after.keys()]
    return Difference(_share(after) - _share(before), *_difference_interval(_histogram(rows, unit_count)))


@lru_cache(_REMEMBERED_INTERVALS)
def _share_interval(histogram: Histogram) -> tuple[float, float]:
    (hits, totals), extra = _resample(histogram)
    low = np.percentile(hits / (totals + extra), LOW_PERCENTILE)
    high = np.percentile((hits + extra) / (totals + extra), HIGH_PERCENTILE)
    return float(low), float(high)


@lru_cache(_REMEMBERED_INTERVALS)
def _difference_interval(histogram: Histogram) -> tuple[float, float]:
    (hits_before, totals_before, hits_after, totals_after), extra = _resample(histogram)
    pessimistic = hits_after / (totals_after + extra) - (hits_before + extra) / (totals_before + extra)
    optimistic = (hits_after + extra) / (totals_after + extra) - hits_before / (totals_before + extra)
    low, high = np.percentile(pessimistic, LOW_PERCENTILE), np.percentile(optimistic, HIGH_PERCENTILE)
    return float(low), float(high)


def _share(trials: Trials) -> float:
    hits = sum(hits for hits, _ in trials.values())
    total = sum(total for _, total in trials.values())
    return hits / total if total else 0.0


def _histogram(rows: Sequence[tuple[float, ...]], unit_count: int) -> Histogram:
    """Count the units that have equal counts, given those of each unit that has any. The others' are 0."""
    frequencies = Counter(rows)
    frequencies[(0,) * len(rows[0])] += unit_count - len(rows)
    return tuple(sorted(frequencies.items()))


def _resample(histogram: Histogram) -> tuple[np.ndarray, np.ndarray]:
    """Draw seeded resamples of the units. Those with equal counts are interchangeable, so each is a multinomial draw.

    Returns:
        The sums of the counts, scaled to the size of the corpus: [columns, resamples]. The weight of the further
        trial: [resamples].
    """
    distinct, frequencies = zip(*histogram, strict=True)
    unit_count = sum(frequencies)
    shares = np.array(frequencies) / unit_count
    counts = np.array(distinct)  # [distinct, columns]
    generator = np.random.default_rng(0)
    extra = generator.exponential(size=RESAMPLES)
    blocks = range(RESAMPLES // _RESAMPLES_AT_ONCE)
    drawn = max(1, unit_count - _UNITS_NOT_DRAWN)
    sums = [generator.multinomial(drawn, shares, _RESAMPLES_AT_ONCE) @ counts for _ in blocks]
    return np.concatenate(sums).T * (unit_count / drawn), extra
