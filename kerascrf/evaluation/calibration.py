"""Whether the model is right as often as its confidences say."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

BINS = 10


@dataclass(frozen=True)
class Bin:
    count: int
    confidence: float  # the mean
    correct: float  # the share


@dataclass(frozen=True)
class Calibration:
    error: float  # the gap between confidence and the share correct, averaged over the bins by their counts
    bins: list[Bin]  # of equal width, without the empty ones


def calibrate(outcomes: Iterable[tuple[float, bool]]) -> Calibration:
    """Bin (confidence, whether it was right) pairs."""
    groups = defaultdict(list)
    for confidence, right in outcomes:
        groups[min(int(confidence * BINS), BINS - 1)].append((confidence, right))
    bins = [Bin(len(group), *map(fmean, zip(*group, strict=True))) for _, group in sorted(groups.items())]
    gaps = sum(each.count * abs(each.confidence - each.correct) for each in bins)
    return Calibration(gaps / max(sum(each.count for each in bins), 1), bins)
