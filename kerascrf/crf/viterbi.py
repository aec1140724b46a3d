"""The best path: maxima forward, and an argmax only along the way back."""

from keras import ops

from kerascrf.crf.arrivals import Routes, best_arrivals
from kerascrf.crf.compiling import compiled, loop
from kerascrf.crf.indexing import argmax, blank_like, column, following, peak, take
from kerascrf.crf.lattice import POSSIBLE, Scores, arrange
from kerascrf.crf.scan import Tensor, Tensors


@compiled
def decode(scores: Scores, mask: Tensor, starts: Tensor | None, routes: Routes | None) -> Tensor:
    lattice, layout = arrange(scores, mask, starts)
    arrivals = best_arrivals(lattice.transitions, routes)

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (best,), (emissions, joined) = state, inputs  # [batch, labels], and [batch, 1]
        best = joined * arrivals(best, joined) + emissions
        # Only differences matter, and a growing total would round them away.
        return [best - ops.max(best, -1, keepdims=True)], [best]

    blank = blank_like(lattice.emissions)
    _, (best,) = loop(step, [blank], [lattice.emissions, column(ops.cast(lattice.joined, blank.dtype))], [blank])
    return layout.outward(backtrack(best, lattice.transitions, lattice.joined))


def backtrack(prefixes: Tensor, transitions: Tensor, joined: Tensor) -> Tensor:
    """Choose tags from last to first, given the score of what precedes and includes each, [tokens, batch, labels].

    A row with no legal path, or with a NaN among its scores, gets -1 throughout.
    """
    arrivals = ops.transpose(transitions)

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (after,), (prefixes, continued) = state, inputs
        tags = argmax(prefixes + continued * take(arrivals, after))
        return [tags], [tags]

    blank = ops.zeros(ops.shape(prefixes)[1:2], "int32")
    continued = column(ops.cast(following(joined), prefixes.dtype))
    _, (tags,) = loop(step, [blank], [prefixes, continued], [blank], reverse=True)
    # A maximum may pass over NaN, so the prefixes need not show one that is in the transitions.
    sound = ~ops.any(ops.isnan(transitions))
    return ops.where(ops.all(peak(prefixes) > POSSIBLE, 0) & sound, tags, -1)
