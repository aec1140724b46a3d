"""The best path: maxima forward, and an argmax only along the way back."""

import functools

from keras import ops

from kerascrf.crf.compiling import compiled, fusing, loop
from kerascrf.crf.indexing import argmax, blank_like, column, following, peak, take
from kerascrf.crf.lattice import POSSIBLE, Scores, arrange
from kerascrf.scan import Tensor, Tensors

UNROLLED = 48  # up to this many labels, XLA runs a chain of maxima twice as fast as a reduction


@compiled
def decode(scores: Scores, mask: Tensor, starts: Tensor | None) -> Tensor:
    lattice, layout = arrange(scores, mask, starts)

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (best,), (emissions, joined) = state, inputs  # [batch, labels], and [batch, 1]
        best = joined * _best_arrivals(best, lattice.transitions) + emissions
        # Only differences matter, and a growing total would round them away.
        return [best - ops.max(best, -1, keepdims=True)], [best]

    blank = blank_like(lattice.emissions)
    _, (best,) = loop(step, [blank], [lattice.emissions, column(ops.cast(lattice.joined, blank.dtype))], [blank])
    return layout.outward(backtrack(best, lattice.transitions, lattice.joined))


def backtrack(prefixes: Tensor, transitions: Tensor, joined: Tensor) -> Tensor:
    """Choose tags from last to first, given the score of what precedes and includes each, [tokens, batch, labels].

    A row with no legal path gets -1 throughout.
    """
    arrivals = ops.transpose(transitions)

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (after,), (prefixes, continued) = state, inputs
        tags = argmax(prefixes + continued * take(arrivals, after))
        return [tags], [tags]

    blank = ops.zeros(ops.shape(prefixes)[1:2], "int32")
    continued = column(ops.cast(following(joined), prefixes.dtype))
    _, (tags,) = loop(step, [blank], [prefixes, continued], [blank], reverse=True)
    return ops.where(ops.all(peak(prefixes) > POSSIBLE, 0), tags, -1)


def _best_arrivals(best: Tensor, transitions: Tensor) -> Tensor:
    """[batch, to]: the maximum over `from` of `best[batch, from] + transitions[from, to]`."""
    labels = transitions.shape[0]
    if labels is None or labels > UNROLLED or not fusing():
        return ops.max(column(best) + transitions, 1)
    options = [score + row for score, row in zip(ops.split(best, labels, 1), ops.unstack(transitions), strict=True)]
    return functools.reduce(ops.maximum, options)
