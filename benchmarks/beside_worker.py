"""Times the jobs of beside_commit.py in one version of the package: a JSON request a line in, a figure a line out.

It uses only what the first release had already, so it imports none of the helpers that need today's package.
"""

import json
import sys
import timeit
from collections.abc import Callable
from functools import cache, partial
from statistics import median
from typing import Any

import kerascrf

QUERIES = 500  # as many as the peers time
BATCHES = 64  # in one call of `fit` or `predict`


def seconds(work: Callable[[], object]) -> float:
    return timeit.timeit(work, "gc.enable()", number=1)


def tagging_rate(run: str, method: str, inputs: list[Any], tokens: int) -> float:
    """Measure the tokens a second of one call to a tagger that has seen none of these words.

    It first reads them backwards, so that it does not matter what a version prepares in `load` and what in a call.
    """
    work = getattr(kerascrf.load(run), method)
    work([text[::-1] if isinstance(text, str) else [token[::-1] for token in text] for text in inputs])
    return tokens / seconds(partial(work, inputs))


def one_sentence_ms(run: str, sentences: list[list[str]]) -> float:
    """Measure the median time of `tag` on a single sentence."""
    tagger = kerascrf.load(run)
    return 1e3 * median(seconds(partial(tagger.tag, [tokens])) for tokens in sentences[:QUERIES])


def chain_ms(method: str, shape: list[int]) -> float:
    """Measure one call of a method of `LinearChain`, once it is traced."""
    return 1e3 * seconds(_chain_job(method, tuple(shape)))


def model_rate(method: str, labels: int, softmax: bool = False) -> float:
    """Measure the tokens a second of a Keras model's `fit` or `predict`, once it is traced."""
    job, tokens = _model_job(method, labels, softmax)
    return tokens / seconds(job)


@cache
def _chain_job(method: str, shape: tuple[int, ...]) -> Callable[[], object]:
    from keras_jobs import chain_job

    return chain_job(method, shape)


@cache
def _model_job(method: str, labels: int, softmax: bool) -> tuple[Callable[[], object], int]:
    from keras_jobs import BATCH_ROWS, random_batches, user_model

    words, tags = random_batches(labels, BATCHES)
    arrays = (words, tags) if method == "fit" else (words,)
    job = partial(getattr(user_model(labels, softmax), method), *arrays, batch_size=BATCH_ROWS, verbose=0)
    job()
    return job, words.size


JOBS = {job.__name__: job for job in (tagging_rate, one_sentence_ms, chain_ms, model_rate)}

if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps(JOBS[request.pop("job")](**request)), flush=True)
