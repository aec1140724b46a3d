"""Tagging a very long sentence a window at a time, to bound the memory."""

from collections.abc import Callable

import numpy as np

OVERLAP = 128


def in_windows(run: Callable[[int, int], np.ndarray], length: int, size: int) -> np.ndarray:
    """Join what `run(start, end)` gives, [outputs, tokens] with the tags first, over `length` tokens.

    Two windows are joined at a token that both tag alike, so the whole path is as legal as its parts. Where they
    agree nowhere, the later window starts earlier.
    """
    first = run(0, size)
    joined = np.zeros((len(first), length), first.dtype)
    joined[:, :size], done = first, size
    while done < length:
        overlap, end = min(OVERLAP, size // 2), min(length, done + size - min(OVERLAP, size // 2))
        while True:
            start = max(0, done - overlap)
            window = run(start, end)
            agreed = np.flatnonzero(window[0, : done - start] == joined[0, start:done])
            if len(agreed) or not start:
                break
            overlap *= 2
        seam = agreed[np.abs(agreed - overlap // 2).argmin()] if start else 0
        joined[:, start + seam : end], done = window[:, seam:], end
    return joined
