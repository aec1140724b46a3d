"""Running a model on any number of sentences: in batches of like lengths, on several threads.

A sentence of more than `max_tokens` tokens is run in overlapping windows, which bounds the memory.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain

import numpy as np

from kerascrf.inference.session import Session
from kerascrf.text.codepoints import TokenCodePoints
from kerascrf.text.packing import batch_by_length
from kerascrf.text.tokens import Tokens

BATCH_TOKENS = 1024  # with padding; larger batches fall out of the cache
MAX_CACHED_WORDS = 50_000  # distinct words whose features a call keeps; with more, each batch computes its own
WINDOW_TOKENS = 512  # several short windows in a batch are faster than one long one
WINDOW_OVERLAP = 64

Window = tuple[int, int]  # the index of its first token, and of the token after its last
Map = Callable[..., Iterator]  # as the builtin `map`


def run_batches(session: Session, outputs: Sequence[str], tokens: Tokens, threads: int) -> np.ndarray:
    """Compute a model's outputs for every token.

    Args:
        session: the model.
        outputs: the names of the outputs, with `tags` first.
        tokens: the sentences, normalised as the model reads them.
        threads: how many batches may run at once.

    Returns:
        float32 [outputs, tokens].
    """
    runner = _BatchRunner(session, outputs, tokens)
    lengths = np.diff(tokens.bounds)
    firsts, lengths = tokens.bounds[:-1][lengths > 0], lengths[lengths > 0]
    is_long = lengths > session.metadata["max_tokens"]

    # Sentences of one length are sorted by their widest token, so that characters need little padding too.
    widest = np.maximum.reduceat(runner.code_points.widths, firsts)
    order = np.argsort(widest, kind="stable")
    order = order[~is_long[order]]
    batches = [order[members] for members in batch_by_length(lengths[order], BATCH_TOKENS)]
    batches.reverse()  # the longest first, so that no thread is left with a slow one at the end

    is_parallel = threads > 1 and (len(batches) > 1 or is_long.any())
    with _thread_map(threads if is_parallel else 1) as thread_map:
        if session.has_word_features and len(tokens.starts) > BATCH_TOKENS:
            runner.cache_word_features(thread_map)
        list(thread_map(lambda batch: runner.run_sentences(firsts[batch], lengths[batch]), batches))
        for first, length in zip(firsts[is_long], lengths[is_long], strict=True):
            runner.run_long_sentence(first, first + length, thread_map)
    return runner.results


@contextmanager
def _thread_map(threads: int) -> Iterator[Map]:
    """Provide a `map` that runs on this many threads. After an error, calls that have not begun are cancelled."""
    if threads == 1:
        yield map
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


class _BatchRunner:
    """Runs batches of one call's tokens, and gathers their outputs in `results` [outputs, tokens]."""

    def __init__(self, session: Session, outputs: Sequence[str], tokens: Tokens) -> None:
        self._session, self._outputs, self._tokens = session, outputs, tokens
        self.code_points = TokenCodePoints(tokens, session.metadata["max_chars"])
        self.results = np.zeros((len(outputs), len(tokens.starts)), np.float32)
        self._word_features: np.ndarray | None = None  # [words, width]
        self._word_ids = np.zeros(0, np.int64)  # [tokens]: rows of `_word_features`

    def cache_word_features(self, thread_map: Map) -> None:
        """Compute the features of each distinct word once, unless there are too many words to keep."""
        first_mentions, word_ids = self._tokens.distinct()
        if len(first_mentions) > MAX_CACHED_WORDS:
            return

        def compute(indices: np.ndarray) -> np.ndarray:
            features, _ = self._session.features(self.code_points[indices[None]], np.array([len(indices)], np.int32))
            return features[0]

        batches = np.array_split(first_mentions, 1 + len(first_mentions) // BATCH_TOKENS)
        self._word_features = np.concatenate(list(thread_map(compute, batches)))
        self._word_ids = word_ids

    def run_sentences(self, firsts: np.ndarray, lengths: np.ndarray) -> None:
        """Run the sentences that start at the tokens `firsts` as one batch."""
        indices, outputs = self._run_batch(firsts, lengths)
        self.results[:, indices] = outputs

    def run_long_sentence(self, start: int, end: int, thread_map: Map) -> None:
        """Run the sentence from token `start` up to `end` in overlapping windows."""
        max_tokens = self._session.metadata["max_tokens"]
        size = min(WINDOW_TOKENS, max_tokens)
        overlap = min(WINDOW_OVERLAP, size // 2)
        windows = [(first, min(first + size, end)) for first in range(start, end - overlap, size - overlap)]
        batch_size = max_tokens // size
        batches = (windows[first : first + batch_size] for first in range(0, len(windows), batch_size))
        self._join_windows(windows, chain.from_iterable(thread_map(self._run_windows, batches)))

    def _join_windows(self, windows: Sequence[Window], window_outputs: Iterable[np.ndarray]) -> None:
        """Write the outputs of overlapping windows, each [outputs, tokens], into `results`.

        Two windows are joined at a token that both tag alike, so the whole path is as legal as its parts. Where they
        agree nowhere, the rest of the later one is run as a sentence of its own.
        """
        done = windows[0][0]  # the token up to which there are results
        for (start, end), outputs in zip(windows, window_outputs, strict=True):
            overlap = done - start
            agreeing = np.flatnonzero(outputs[0, :overlap] == self.results[0, start:done])
            if len(agreeing):
                seam = agreeing[np.abs(agreeing - overlap // 2).argmin()]  # the nearest to the overlap's middle
                self.results[:, start + seam : end] = outputs[:, seam:]
            elif overlap:
                self.results[:, done:end] = self._run_windows([(done, end)])[0]
            else:
                self.results[:, start:end] = outputs
            done = end

    def _run_windows(self, windows: Sequence[Window]) -> list[np.ndarray]:
        """Run windows as one batch, and return the outputs of each: [outputs, tokens]."""
        starts, ends = np.transpose(windows)
        lengths = ends - starts
        _, outputs = self._run_batch(starts, lengths)
        return np.split(outputs, lengths.cumsum()[:-1], axis=1)

    def _run_batch(self, firsts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Run one padded batch, and return the indices of its tokens with their outputs: [outputs, tokens]."""
        positions = np.arange(lengths.max())
        mask = positions < lengths[:, None]
        indices = firsts[:, None] + positions * mask  # padding repeats the row's first token
        if self._word_features is None:
            outputs = self._session.run(self._outputs, self.code_points[indices], lengths.astype(np.int32))
        else:
            outputs = self._session.decode(self._outputs, self._word_features[self._word_ids[indices]], mask)
        return indices[mask], np.array(outputs, np.float32)[:, mask]
