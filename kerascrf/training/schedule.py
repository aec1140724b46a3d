"""The learning rate schedule, with early stopping."""

from dataclasses import dataclass

import numpy as np

COOLDOWN_DIVISOR = 3  # a stalled run goes on for a third of its patience


@dataclass
class Schedule:
    """Decays the learning rate linearly, to 0 at the end of the last epoch.

    Most of what a falling rate gains comes at its end. So when the dev score stalls, training does not stop at once:
    the end is brought forward, and the rate falls to 0 in the few epochs that are left.

    Attributes:
        rate: the learning rate after `since` epochs.
        last: the number of the last epoch.
        patience: how many epochs without a better score bring the end forward; 0 for never.
        since: the epoch after which the current line of decay began.
    """

    rate: float
    last: int
    patience: int
    since: int = 0

    def rates(self, epochs: np.ndarray) -> np.ndarray:
        """Give the learning rate after each of these numbers of epochs, which may be fractions."""
        return self.rate * (self.last - epochs) / (self.last - self.since)

    def end_epoch(self, epoch: int, best_epoch: int) -> None:
        """Bring the end forward if patience has run out after `epoch`. Both epochs count from 1."""
        has_stalled = self.patience and epoch - best_epoch >= self.patience
        early_end = epoch + max(1, self.patience // COOLDOWN_DIVISOR)
        if has_stalled and early_end < self.last:
            self.rate = float(self.rates(np.array(epoch)))
            self.since, self.last = epoch, early_end
