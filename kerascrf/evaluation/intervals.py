"""How far the scores would move on another sample of sentences."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from kerascrf.evaluation.scores import Counts

RESAMPLES = 2000


def bootstrap(sentences: Iterable[Counts]) -> dict[str, tuple[float, float]]:
    """The 95% percentile intervals of precision, recall and F1, from resampling sentences with a fixed seed."""
    # Sentences with equal counts are interchangeable, so a resample is one multinomial draw over the distinct counts.
    distinct = Counter((counts.correct, counts.found, counts.support) for counts in sentences)
    shares = np.array(list(distinct.values())) / distinct.total()
    draws = np.random.default_rng(0).multinomial(distinct.total(), shares, RESAMPLES)  # [resamples, distinct]
    resamples = [Counts(*totals) for totals in (draws @ np.array(list(distinct))).tolist()]
    intervals = {}
    for name in ("precision", "recall", "f1"):
        low, high = np.percentile([getattr(counts, name) for counts in resamples], [2.5, 97.5])
        intervals[name] = (float(low), float(high))
    return intervals
