"""Running a model on any number of sentences: in batches of like lengths, on several threads.

A file that is cut into stages runs in three passes: the network gives each sentence its own emissions, those of a
passage correct each other, and the CRF decodes them. Each pass has batches of its own. A sentence of more than
`max_tokens` tokens is run in overlapping windows, which bounds the memory.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, pairwise

import numpy as np

from kerascrf.inference import cuts
from kerascrf.inference.batching import NETWORK_COSTS, Batch, pad_batch, plan_batches, plan_decoding
from kerascrf.inference.session import Arrays, Session
from kerascrf.text.codepoints import TokenCodePoints, code_points
from kerascrf.text.packing import ranges
from kerascrf.text.tokens import Tokens

BATCH_TOKENS = NETWORK_COSTS.max_tokens
BATCH_WORDS = 384  # distinct words whose features are computed in one call; their characters must fit in the cache
CONTEXT_TOKENS = 2048  # about how many get their context in one call, likewise
LOOKUP_BATCHES = 32  # get their features in turn, since the network would push the lookup tables out of the cache
MIN_PARALLEL_TOKENS = 512  # fewer are done before threads have started
MAX_CACHED_WORDS = 50_000  # distinct words whose features a call keeps; with more, each batch computes its own
WINDOW_TOKENS = 512  # several short windows in a batch are faster than one long one
WINDOW_OVERLAP = 64

Window = tuple[int, int]  # the index of its first token, and of the token after its last
Map = Callable[..., Iterator]  # as the builtin `map`


def run_batches(
    session: Session,
    outputs: Sequence[str],
    tokens: Tokens,
    threads: int,
    passages: np.ndarray | None = None,
    pins: np.ndarray | None = None,
) -> Arrays:
    """Compute a model's outputs for every token.

    Args:
        session: the model.
        outputs: `tags`, and then any of `cuts.OUTPUTS` and `cuts.INTENT_LOGITS`. Of a file that is not cut, any of
            its own outputs. One for a whole row is given to each of its tokens.
        tokens: the sentences, normalised as the model reads them. There is at least one, and none is empty.
        threads: how many batches may run at once.
        passages: int [sentences], in ascending order. Sentences with one number share their context.
        pins: int32 [tokens], 1 + the state that a token must have, or 0.

    Returns:
        Each output by name, as [tokens, ...].
    """
    runner = _BatchRunner(session, outputs, tokens, pins)
    firsts, lengths = tokens.bounds[:-1], tokens.lengths
    is_long = lengths > session.metadata["max_tokens"]
    long_count = np.count_nonzero(is_long)

    # Sentences of one length are sorted by their widest token, so that characters need little padding too.
    widest = np.maximum.reduceat(runner.code_points.widths, firsts)
    batched = np.lexsort((widest, -lengths))[long_count:]
    batches = plan_batches(firsts[batched], lengths[batched], NETWORK_COSTS)

    with _thread_map(threads if len(tokens.starts) >= MIN_PARALLEL_TOKENS else 1) as thread_map:
        if session.has_word_features and (len(batches) > 1 or long_count):
            runner.cache_word_features(thread_map)
        if not session.is_cut:
            runner.run_whole(batches, thread_map)
        elif batches:
            scores = runner.score(batches, thread_map)
            if passages is not None and session.has_context:
                runner.add_context(scores, passages, thread_map)
            states = scores[cuts.EMISSIONS].shape[1]
            runner.decode(scores, plan_decoding(firsts[batched], lengths[batched], states), thread_map)
        for first, length in zip(firsts[is_long], lengths[is_long], strict=True):
            runner.run_long_sentence(first, first + length, thread_map)
    return runner.results.arrays


def fits_run_sentence(session: Session, length: int) -> bool:
    """Tell whether `run_sentence` takes a sentence of so many tokens."""
    return session.is_cut and 0 < length <= session.metadata["max_tokens"]


def run_sentence(
    session: Session, outputs: Sequence[str], words: Sequence[str], pins: np.ndarray | None = None
) -> Arrays:
    """Do as `run_batches` for the normalised tokens of one sentence, of whose time batching would take a good part."""
    widest = max(map(len, words))
    codes = code_points(words, min(widest or 1, session.metadata["max_chars"]))
    mask = np.ones((1, len(words)), bool)
    scores = _score(session, outputs, session.features(codes[None], mask), mask)
    found = _decode(session, outputs, scores, mask, None if pins is None else pins[None])
    return {name: values[0] for name, values in found.items()}


def _score(session: Session, outputs: Sequence[str], features: Arrays, mask: np.ndarray) -> Arrays:
    """Run the network up to a batch's own emissions. Any words' hashes, and intents' logits if asked for, come too."""
    with_intents = cuts.INTENT_LOGITS in outputs
    scores = session.emissions(features.pop(cuts.FEATURES), mask, with_intents)
    if with_intents:
        scores[cuts.INTENT_LOGITS] = scores[cuts.INTENT_LOGITS][:, None].repeat(mask.shape[1], axis=1)
    return scores | features


def _decode(
    session: Session, outputs: Sequence[str], scores: Arrays, mask: np.ndarray, pins: np.ndarray | None
) -> Arrays:
    """Run the CRF on a result of `_score`, and pass on those of the scores that are asked for."""
    decoded = session.decode([name for name in outputs if name not in scores], scores[cuts.EMISSIONS], mask, pins)
    return decoded | {name: scores[name] for name in outputs if name in scores}


@contextmanager
def _thread_map(threads: int) -> Iterator[Map]:
    """Provide a `map` that runs on this many threads. After an error, calls that have not begun are cancelled."""
    if threads == 1:
        yield map
        return
    pool = ThreadPoolExecutor(threads)

    def thread_map(function: Callable, items: Iterable, *more: Iterable) -> Iterator:
        listed = list(items)  # a single call would only wait for another thread to wake
        return pool.map(function, listed, *more) if len(listed) > 1 else map(function, listed, *more)

    try:
        yield thread_map
    finally:
        pool.shutdown(cancel_futures=True)


class _ByToken:
    """Named arrays [tokens, ...], each made when its first values come. Threads may write different tokens at once."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.arrays: Arrays = {}

    def write(self, indices: np.ndarray | slice, values: Arrays) -> None:
        for name, part in values.items():
            if name not in self.arrays:
                self.arrays.setdefault(name, np.zeros((self._size, *part.shape[1:]), part.dtype))
            self.arrays[name][indices] = part

    def write_batch(self, batch: Batch, values: Arrays) -> None:
        [places] = batch.mask.ravel().nonzero()
        by_place = {name: padded.reshape(batch.mask.size, *padded.shape[2:]) for name, padded in values.items()}
        self.write(batch.indices.take(places), _rows(by_place, places))


def _rows(arrays: Arrays, indices: np.ndarray) -> Arrays:
    """Index the first axis of each array. `take` copies rows several times as fast as brackets do."""
    return {name: values.take(indices, axis=0) for name, values in arrays.items()}


class _BatchRunner:
    """Runs batches of one call's tokens, and gathers their outputs in `results`."""

    def __init__(self, session: Session, outputs: Sequence[str], tokens: Tokens, pins: np.ndarray | None) -> None:
        self._session, self._outputs, self._tokens, self._pins = session, outputs, tokens, pins
        self.code_points = TokenCodePoints(tokens, session.metadata["max_chars"])
        self.results = _ByToken(len(tokens.starts))
        self._word_features: Arrays = {}  # each [words, ...]
        self._word_ids = np.zeros(0, np.int64)  # [tokens]: rows of `_word_features`

    def cache_word_features(self, thread_map: Map) -> None:
        """Compute the features of each distinct word once, unless there are too many words to keep."""
        first_mentions, word_ids = self._tokens.distinct()
        if len(first_mentions) > MAX_CACHED_WORDS:
            return

        features = _ByToken(len(first_mentions))

        def compute(first: int) -> None:
            words = slice(first, first + BATCH_WORDS)
            codes = self.code_points[first_mentions[None, words]]
            found = self._session.features(codes, np.ones(codes.shape[:2], bool))
            features.write(words, {name: values[0] for name, values in found.items()})

        list(thread_map(compute, range(0, len(first_mentions), BATCH_WORDS)))
        self._word_features, self._word_ids = features.arrays, word_ids

    def run_whole(self, batches: Sequence[Batch], thread_map: Map) -> None:
        """Run sentences through a file that is not cut."""
        list(thread_map(lambda batch: self.results.write_batch(batch, self._run_batch(batch)), batches))

    def score(self, batches: Sequence[Batch], thread_map: Map) -> Arrays:
        """Run the network on sentences, and give what `_score` gives, as [tokens, ...]."""
        scores = _ByToken(len(self._tokens.starts))

        def score(batch: Batch, features: Arrays) -> None:
            scores.write_batch(batch, _score(self._session, self._outputs, features, batch.mask))

        if self._word_features:
            list(thread_map(lambda batch: score(batch, self._features(batch)), batches))
        else:
            for first in range(0, len(batches), LOOKUP_BATCHES):
                group = batches[first : first + LOOKUP_BATCHES]
                features = list(thread_map(self._features, group))
                list(thread_map(score, group, features))
        return scores.arrays

    def add_context(self, scores: Arrays, passages: np.ndarray, thread_map: Map) -> None:
        """Correct the emissions in a result of `score`, for the sentences that share one of `passages` [sentences]."""
        has_context = np.bincount(passages)[passages] > 1
        if not has_context.any():
            return
        lengths = self._tokens.lengths[has_context]
        shared = ranges(self._tokens.bounds[:-1][has_context], lengths)
        passage_of_token = passages[has_context].astype(np.int32).repeat(lengths)
        emissions, words = scores[cuts.EMISSIONS], scores[cuts.WORDS]

        def correct(bounds: tuple[int, int]) -> None:
            indices, numbers = shared[slice(*bounds)], passage_of_token[slice(*bounds)]
            emissions[indices] = self._session.in_context(emissions.take(indices, axis=0), words[indices], numbers)

        passage_starts = passage_of_token.searchsorted(passage_of_token[::CONTEXT_TOKENS])
        list(thread_map(correct, pairwise(sorted({*passage_starts.tolist(), len(shared)}))))

    def decode(self, scores: Arrays, batches: Sequence[Batch], thread_map: Map) -> None:
        """Run the CRF on a result of `score`."""

        def decode(batch: Batch) -> None:
            self.results.write_batch(batch, self._decode_batch(batch, _rows(scores, batch.indices)))

        list(thread_map(decode, batches))

    def run_long_sentence(self, start: int, end: int, thread_map: Map) -> None:
        """Run the sentence from token `start` up to `end` in overlapping windows."""
        max_tokens = self._session.metadata["max_tokens"]
        size = min(WINDOW_TOKENS, max_tokens)
        overlap = min(WINDOW_OVERLAP, size // 2)
        windows = [(first, min(first + size, end)) for first in range(start, end - overlap, size - overlap)]
        batch_size = max_tokens // size
        batches = (windows[first : first + batch_size] for first in range(0, len(windows), batch_size))
        self._join_windows(windows, chain.from_iterable(thread_map(self._run_windows, batches)))

    def _join_windows(self, windows: Sequence[Window], window_outputs: Iterable[Arrays]) -> None:
        """Write the outputs of overlapping windows, each [tokens, ...], into `results`.

        Two windows are joined at a token that both tag alike, so the whole path is as legal as its parts. Where they
        agree nowhere, the rest of the later one is run as a sentence of its own.
        """
        done = windows[0][0]  # the token up to which there are results
        for (start, end), outputs in zip(windows, window_outputs, strict=True):
            if overlap := done - start:
                agreeing = np.flatnonzero(outputs["tags"][:overlap] == self.results.arrays["tags"][start:done])
                if len(agreeing):
                    seam = agreeing[np.abs(agreeing - overlap // 2).argmin()]  # the nearest to the overlap's middle
                    start, outputs = start + seam, {name: values[seam:] for name, values in outputs.items()}
                else:
                    start, [outputs] = done, self._run_windows([(done, end)])
            self.results.write(slice(start, end), outputs)
            done = end

    def _run_windows(self, windows: Sequence[Window]) -> list[Arrays]:
        """Run windows as one batch, and return the outputs of each, [tokens, ...]."""
        starts, ends = np.transpose(windows)
        lengths = ends - starts
        outputs = self._run_batch(pad_batch(starts, lengths)).items()
        return [{name: values[row, :length] for name, values in outputs} for row, length in enumerate(lengths)]

    def _run_batch(self, batch: Batch) -> Arrays:
        """Compute the outputs of sentences that have no context, each [batch, tokens, ...]."""
        if self._session.is_cut:
            return self._decode_batch(batch, _score(self._session, self._outputs, self._features(batch), batch.mask))
        tokens = self.code_points[batch.indices]
        if self._pins is not None:
            tokens = np.dstack([tokens, -self._pins[batch.indices]])
        outputs = self._session.run_whole(self._outputs, tokens, batch.mask.sum(axis=1, dtype=np.int32))
        by_token = (np.broadcast_to(values.reshape(len(tokens), -1), batch.mask.shape) for values in outputs)
        return dict(zip(self._outputs, by_token, strict=True))

    def _features(self, batch: Batch) -> Arrays:
        if self._word_features:
            return _rows(self._word_features, self._word_ids.take(batch.indices))
        return self._session.features(self.code_points[batch.indices], batch.mask)

    def _decode_batch(self, batch: Batch, scores: Arrays) -> Arrays:
        pins = None if self._pins is None else self._pins[batch.indices]
        return _decode(self._session, self._outputs, scores, batch.mask, pins)
