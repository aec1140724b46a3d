"""A running average of the weights, which is what gets scored and kept.

While the learning rate is high, the weights jitter around a better point than any that they visit. Scored as they
are, the best epoch would be the luckiest one on the dev sentences.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import keras
import numpy as np

SPAN = 1 / 8  # about this share of the steps so far is averaged


class WeightAverage:
    def __init__(self, weights: Sequence[keras.Variable]) -> None:
        self.weights, self.step = weights, 0
        self.values = [weight.numpy() for weight in weights]

    def update(self, step: int) -> None:
        """Take in the weights after `step` steps. `values` gets new arrays, so a caller may keep the old ones."""
        share, self.step = min(1.0, (step - self.step) / (SPAN * step)), step
        self.values = [
            old + share * (weight.numpy() - old) for old, weight in zip(self.values, self.weights, strict=True)
        ]

    @contextmanager
    def in_place(self, values: Sequence[np.ndarray] = ()) -> Iterator[None]:
        """The network holds the average, or an earlier one's `values`, for the time of the block."""
        current = [weight.numpy() for weight in self.weights]
        self._load(values or self.values)
        try:
            yield
        finally:
            self._load(current)

    def _load(self, values: Sequence[np.ndarray]) -> None:
        for weight, value in zip(self.weights, values, strict=True):
            weight.assign(value)
