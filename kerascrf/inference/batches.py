"""Running the graph on batches of similar sentences, side by side."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kerascrf.inference.session import Session
from kerascrf.inference.windows import WINDOW, Window, join, windows
from kerascrf.text.packing import by_length
from kerascrf.text.tokens import Tokens

BATCH_TOKENS = 1024  # with padding; larger batches fall out of the cache
MOST_WORDS = 50_000  # distinct ones whose features a call keeps; with more, each batch works out its own


def run_batches(session: Session, outputs: Sequence[str], tokens: Tokens, threads: int) -> np.ndarray:
    """float32 [outputs, tokens]: what the graph gives for each token."""
    max_chars, max_tokens = session.metadata["max_chars"], session.metadata["max_tokens"]
    text = tokens.text.replace("\0", "\ufffd") + "\0" * max_chars
    codes = sliding_window_view(np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4"), max_chars)
    widths = np.minimum(tokens.ends - tokens.starts, max_chars)
    kept = np.tri(max_chars + 1, max_chars, -1, np.int32)  # for each width, the characters within it
    results = np.zeros((len(outputs), len(widths)), np.float32)
    new, words = tokens.distinct() if session.by_word and len(widths) > BATCH_TOKENS else np.zeros((2, 0), int)
    by_word = 0 < len(new) <= MOST_WORDS

    def spell(places: np.ndarray) -> np.ndarray:
        width = widths[places]
        chars = max(1, width.max())
        return codes[tokens.starts[places], :chars] * kept[width, :chars]

    def describe(places: np.ndarray) -> np.ndarray:
        return session.begin(spell(places[None]), np.array([len(places)], np.int32))[0][:, 0]

    def infer(firsts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of these sentences' tokens, and their outputs."""
        steps = np.arange(lengths.max())
        real = steps < lengths[:, None]
        places = firsts[:, None] + steps * real
        if by_word:
            found = session.finish(outputs, features[words[places.T]], real)
        else:
            found = session.run(outputs, spell(places), lengths.astype(np.int32))
        return places[real], np.array(found, np.float32)[:, real]

    def fill(members: np.ndarray) -> None:
        places, found = infer(firsts[members], lengths[members])
        results[:, places] = found

    def in_windows(spans: Sequence[Window]) -> list[np.ndarray]:
        starts, ends = np.transpose(spans)
        return np.split(infer(starts, ends - starts)[1], (ends - starts).cumsum()[:-1], axis=1)

    lengths = np.diff(tokens.bounds)
    firsts, lengths = tokens.bounds[:-1][lengths > 0], lengths[lengths > 0]
    long = lengths > max_tokens
    order = np.argsort(np.maximum.reduceat(widths, firsts), kind="stable")  # within a length, by the widest token
    order = order[~long[order]]
    batches = [order[members] for members in by_length(lengths[order], BATCH_TOKENS)][::-1]
    with ExitStack() as stack:
        each: Callable[..., Iterator] = map
        if threads > 1 and (len(batches) > 1 or long.any()):
            pool = ThreadPoolExecutor(threads)
            stack.callback(pool.shutdown, cancel_futures=True)
            each = pool.map
        if by_word:
            features = np.concatenate(list(each(describe, np.array_split(new, 1 + len(new) // BATCH_TOKENS))))
        list(each(fill, batches))
        for first, length in zip(firsts[long], lengths[long], strict=True):
            spans, rows = windows(first, first + length, min(WINDOW, max_tokens)), max(1, max_tokens // WINDOW)
            found = each(in_windows, (spans[row : row + rows] for row in range(0, len(spans), rows)))
            join(results, spans, chain.from_iterable(found), lambda span: in_windows([span])[0])
    return results
