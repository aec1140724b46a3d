"""Confidence intervals of a model's scores, and the calibration of its own confidences."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from kerascrf.evaluation.scores import Counts

BOOTSTRAP_RESAMPLES = 2000
INTERVAL_PERCENTILES = (2.5, 97.5)
CALIBRATION_BINS = 10


def bootstrap_intervals(sentences: Iterable[Counts]) -> dict[str, tuple[float, float]]:
    """Estimate 95% confidence intervals by the percentile bootstrap over sentences, with a fixed seed.

    Args:
        sentences: the counts of each sentence.

    Returns:
        The low and high end for "precision", "recall" and "f1".
    """
    # Sentences with equal counts are interchangeable, so a resample is one multinomial draw over the distinct counts.
    distinct = Counter((counts.correct, counts.found, counts.support) for counts in sentences)
    shares = np.array(list(distinct.values())) / distinct.total()
    draws = np.random.default_rng(0).multinomial(distinct.total(), shares, BOOTSTRAP_RESAMPLES)  # [resamples, distinct]
    totals = draws @ np.array(list(distinct))  # [resamples, 3]
    resamples = [Counts(*row) for row in totals.tolist()]
    intervals = {}
    for name in ("precision", "recall", "f1"):
        low, high = np.percentile([getattr(counts, name) for counts in resamples], INTERVAL_PERCENTILES)
        intervals[name] = (float(low), float(high))
    return intervals


@dataclass(frozen=True)
class CalibrationBin:
    """The predictions whose confidences lie in one range: a point of a reliability diagram."""

    count: int
    confidence: float  # their mean
    correct: float  # the share of them that are right


@dataclass(frozen=True)
class Calibration:
    """How well confidences match the share of predictions that are right."""

    error: float  # the expected calibration error: the gap between the two, averaged over the bins by their counts
    bins: list[CalibrationBin]  # of equal width, without the empty ones


def measure_calibration(outcomes: Iterable[tuple[float, bool]]) -> Calibration:
    """Bin predictions by confidence, and compute the expected calibration error (ECE).

    Args:
        outcomes: for each prediction, its confidence and whether it was right.
    """
    by_bin = defaultdict(list)
    for confidence, is_right in outcomes:
        index = min(int(confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        by_bin[index].append((confidence, is_right))
    bins = []
    for _, members in sorted(by_bin.items()):
        confidences, are_right = zip(*members, strict=True)
        bins.append(CalibrationBin(len(members), fmean(confidences), fmean(are_right)))
    total_gap = sum(each.count * abs(each.confidence - each.correct) for each in bins)
    total_count = sum(each.count for each in bins)
    return Calibration(total_gap / max(total_count, 1), bins)
