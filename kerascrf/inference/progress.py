"""A progress bar that costs a short job nothing, not even an import."""

import time
from typing import Any, Self

DELAY = 1.0  # seconds


class Progress:
    """Counts bytes, of `total` if that is known."""

    def __init__(self, total: int | None, shown: bool) -> None:
        self._total, self._shown = total, shown
        self._done, self._due = 0, time.monotonic() + DELAY
        self._bar: Any = None

    def advance(self, size: int) -> None:
        self._done += size
        if self._bar is not None:
            self._bar.update(size)
        elif self._shown and time.monotonic() >= self._due:
            from tqdm import tqdm

            self._bar = tqdm(desc="Tagging", total=self._total, initial=self._done, unit="B", unit_scale=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
