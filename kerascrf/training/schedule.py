"""The learning rate, and when training ends."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Schedule:
    """The rate falls linearly to 0 at the last epoch.

    Most of what a falling rate gains comes at its end. So when the dev score stalls, training does not stop at once:
    the end is brought forward, and the rate falls to 0 in the few epochs that are left.
    """

    rate: float  # at `since`
    last: int
    patience: int
    since: int = 0

    def rates(self, epochs: np.ndarray) -> np.ndarray:
        """The rate after each of these numbers of epochs, which may be fractions."""
        return self.rate * (self.last - epochs) / (self.last - self.since)

    def note(self, epoch: int, best_epoch: int) -> None:
        """Take note that `epoch`, counted from 1, has ended."""
        sooner = epoch + max(1, self.patience // 3)
        if self.patience and epoch - best_epoch >= self.patience and sooner < self.last:
            self.rate, self.since, self.last = float(self.rates(np.array(epoch))), epoch, sooner
