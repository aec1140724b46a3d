"""Tagging a very long sentence a window at a time, to bound the memory."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

WINDOW, OVERLAP = 512, 64  # tokens; several short windows in a batch are faster than one long one
Window = tuple[int, int]


def windows(start: int, end: int, size: int) -> list[Window]:
    overlap = min(OVERLAP, size // 2)
    return [(first, min(first + size, end)) for first in range(start, end - overlap, size - overlap)]


def join(
    results: np.ndarray, spans: Sequence[Window], found: Iterable[np.ndarray], run: Callable[[Window], np.ndarray]
) -> None:
    """Write what was `found` in each window, [outputs, tokens] with the tags first, into `results`.

    Two windows are joined at a token that both tag alike, so the whole path is as legal as its parts. Where they
    agree nowhere, the rest of the later one is `run` as a sentence of its own.
    """
    done = spans[0][0]
    for (start, end), window in zip(spans, found, strict=True):
        agreed = np.flatnonzero(window[0, : done - start] == results[0, start:done])
        if len(agreed):
            seam = agreed[np.abs(agreed - (done - start) // 2).argmin()]
            results[:, start + seam : end] = window[:, seam:]
        else:
            results[:, done:end] = window if done == start else run((done, end))
        done = end
