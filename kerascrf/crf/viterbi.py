"""The best path: maxima forward, and an argmax only along the way back."""

from keras import ops

from kerascrf.crf.compiling import compiled, loop
from kerascrf.crf.indexing import argmax, column, following, take
from kerascrf.crf.lattice import POSSIBLE, Lattice, Scores, arrange
from kerascrf.scan import Tensor, Tensors


@compiled
def decode(scores: Scores, mask: Tensor, starts: Tensor | None) -> Tensor:
    lattice, layout = arrange(scores, mask, starts)

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (best,), (emissions, joined) = state, inputs  # [batch, labels], and [batch, 1]
        best = ops.where(joined, ops.max(column(best) + lattice.transitions, 1), 0) + emissions
        # Only differences matter, and a growing total would round them away.
        return [best - ops.max(best, -1, keepdims=True)], [best]

    blank = ops.zeros(ops.shape(lattice.emissions)[1:], lattice.emissions.dtype)
    _, (best,) = loop(step, [blank], [lattice.emissions, column(lattice.joined)], [blank])
    return layout.outward(backtrack(lattice, best))


def backtrack(lattice: Lattice, prefixes: Tensor) -> Tensor:
    """Choose tags from last to first, given the score of what precedes and includes each, [tokens, batch, labels].

    A row with no legal path gets -1 throughout.
    """
    arrivals = ops.transpose(lattice.transitions)

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (after,), (prefixes, continued) = state, inputs
        tags = argmax(prefixes + ops.where(continued, take(arrivals, after), 0))
        return [tags], [tags]

    blank = ops.zeros(ops.shape(prefixes)[1:2], "int32")
    _, (tags,) = loop(step, [blank], [prefixes, column(following(lattice.joined))], [blank], reverse=True)
    return ops.where(ops.all(ops.max(prefixes, -1) > POSSIBLE, 0), tags, -1)
