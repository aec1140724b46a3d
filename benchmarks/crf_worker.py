"""Times one CRF library, in that library's own environment: a JSON request a line in, a JSON answer a line out."""

import functools
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Arrays = tuple[np.ndarray, ...]
Job = Callable[[], Any]

LEAST_CALLS, LEAST_SECONDS = 3, 0.06  # for each median


def problem(batch: int, tokens: int, labels: int, constrained: bool, forbidden: float) -> Arrays:
    """Make emissions, transitions, tags and lengths like a trained tagger's, whose emissions span about 50 nats.

    The gold path is legal in BIOES, and one token in twenty is confidently wrong.
    """
    random = np.random.default_rng([batch, tokens, labels])
    kind, prefix = np.divmod(np.arange(labels), 4)  # B, I, E and S of each type; what is left over is O
    prefix[kind == labels // 4] = 3
    inside = (kind[:, None] == kind) & np.isin(prefix, (1, 2))
    legal = np.where(prefix[:, None] < 2, inside, np.isin(prefix, (0, 3)))
    tags = np.full((batch, tokens), 3, np.int32)
    for t in range(1, tokens):
        tags[:, t] = (random.random((batch, labels)) * legal[tags[:, t - 1]]).argmax(1)
    favoured = np.where(random.random(tags.shape) < 0.05, random.integers(labels, size=tags.shape), tags)
    emissions = random.normal(0, 6, (batch, tokens, labels)) + 30 * (favoured[..., None] == np.arange(labels))
    transitions = np.where(legal | (not constrained), random.normal(0, 2, legal.shape), forbidden)
    lengths = np.r_[tokens, random.integers(tokens // 2, tokens, batch - 1) + 1].astype(np.int32)
    return emissions.astype(np.float32), transitions.astype(np.float32), tags, lengths


def tensorflow_jobs(library: str, task: str, mode: str, labels: int) -> Callable[[Arrays], Job]:
    """Return a function from a problem to a call of the task on it, in kerascrf or in tensorflow-addons."""
    import tensorflow as tf

    if library == "kerascrf":
        from kerascrf.crf import LinearChain

        def chain(emissions: Any, transitions: Any, lengths: Any) -> LinearChain:
            return LinearChain(emissions, transitions, tf.sequence_mask(lengths, tf.shape(emissions)[1]))

        def log_prob(emissions: Any, transitions: Any, tags: Any, lengths: Any) -> Any:
            return chain(emissions, transitions, lengths).log_prob(tags)

        def viterbi(emissions: Any, transitions: Any, tags: Any, lengths: Any) -> Any:
            return chain(emissions, transitions, lengths).decode()
    else:
        from tensorflow_addons import text

        def log_prob(emissions: Any, transitions: Any, tags: Any, lengths: Any) -> Any:
            if mode != "xla":
                return text.crf_log_likelihood(emissions, tags, lengths, transitions)[0]
            # XLA cannot compile the gradient of the `cond` in that function, so here are its parts without it.
            gold = text.crf_unary_score(tags, lengths, emissions) + text.crf_binary_score(tags, lengths, transitions)
            alphas = text.crf_forward(emissions[:, 1:], emissions[:, 0], transitions, lengths)
            return gold - tf.reduce_logsumexp(alphas, 1)

        def viterbi(emissions: Any, transitions: Any, tags: Any, lengths: Any) -> Any:
            return text.crf_decode(emissions, transitions, lengths)[0]

    def loss(emissions: Any, transitions: Any, tags: Any, lengths: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch([emissions, transitions])
            total = -tf.reduce_sum(log_prob(emissions, transitions, tags, lengths))
        return total, [tf.convert_to_tensor(x) for x in tape.gradient(total, [emissions, transitions])]

    def nothing(emissions: Any, transitions: Any, tags: Any, lengths: Any) -> Any:
        return lengths + 1

    shapes = [([None, None, labels], "float32"), ([labels, labels], "float32"), ([None, None], "int32")]
    signature = [tf.TensorSpec(*spec) for spec in [*shapes, ([None], "int32")]] if mode == "dynamic" else None
    body = {"loss": loss, "viterbi": viterbi, "nothing": nothing}[task]
    function = tf.function(body, signature, jit_compile=mode == "xla" or None)
    return lambda arrays: functools.partial(function, *map(tf.constant, arrays))


def torch_jobs(library: str, task: str, mode: str, labels: int) -> Callable[[Arrays], Job]:
    """Return a function from a problem to a call of the task on it, in pytorch-crf."""
    import torch
    from torchcrf import CRF

    def job(arrays: Arrays) -> Job:
        emissions, transitions, tags, lengths = map(torch.tensor, arrays)
        crf, mask, tags = CRF(labels, batch_first=True), torch.arange(tags.shape[1]) < lengths[:, None], tags.long()
        crf.transitions.data, crf.start_transitions.data[:], crf.end_transitions.data[:] = transitions, 0, 0
        emissions.requires_grad_()

        def loss() -> Any:
            total = -crf(emissions, tags, mask)
            return total.detach(), torch.autograd.grad(total, [emissions, crf.transitions])

        return loss if task == "loss" else torch.no_grad()(lambda: crf.decode(emissions, mask))

    return job


def main(library: str, clock: str) -> None:
    now = time.process_time if clock == "cpu" else time.perf_counter
    jobs = torch_jobs if library == "torch" else tensorflow_jobs
    forbidden = -np.inf if library == "kerascrf" else -1e4  # infinity makes the peers' gradients NaN
    jobs(library, "loss", "graph", 1)  # imports, outside the timings

    @functools.cache
    def function(task: str, mode: str, labels: int) -> Callable[[Arrays], Job]:
        return jobs(library, task, mode, labels)

    def repeat(task: str, mode: str, shape: list[int], constrained: bool) -> dict[str, float]:
        job = function(task, mode, shape[2])(problem(shape[0], shape[1], shape[2], constrained, forbidden))
        result = job()
        times: list[float] = []
        while len(times) < LEAST_CALLS or sum(times) < LEAST_SECONDS:
            begun = now()
            job()
            times.append(now() - begun)
        return {"seconds": float(np.median(times)), "loss": float(result[0]) if task == "loss" else 0.0}

    def epoch(mode: str, batch: int, lengths: list[int], labels: int) -> dict[str, float]:
        make = jobs(library, "loss", mode, labels)
        steps = [make(problem(batch, tokens, labels, True, forbidden)) for tokens in lengths]
        begun = now()
        total = sum(float(step()[0]) for step in steps)
        return {"seconds": now() - begun, "loss": total}

    print("{}", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps(epoch(**request) if "lengths" in request else repeat(**request)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
