"""The k best paths: Viterbi that keeps k prefixes for each label. It keeps pointers, [tokens, batch, labels * k]."""

import functools
from collections.abc import Callable

from keras import ops

from kerascrf.crf.compiling import compiled, loop
from kerascrf.crf.indexing import column, grid
from kerascrf.crf.lattice import FORBIDDEN, POSSIBLE, Lattice
from kerascrf.crf.scan import Tensor, Tensors


@functools.cache
def best_paths(k: int) -> Callable[[Lattice], tuple[Tensor, Tensor]]:
    """A function that gives the paths [tokens, batch, k], best first, and which of them exist, [batch, k]."""

    def search(lattice: Lattice) -> tuple[Tensor, Tensor]:
        _, batch, labels = ops.shape(lattice.emissions)
        arrivals = ops.repeat(ops.transpose(lattice.transitions), k, 1)  # [to, from * k]

        def extend(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
            (prefixes,), (emissions, joined) = state, inputs  # a new sentence extends the paths of the one before
            options = ops.expand_dims(prefixes, 1) + ops.where(column(joined), arrivals, 0)
            scores, pointers = ops.top_k(options, k)  # [batch, to, k]
            scores = ops.reshape(scores + column(emissions), ops.shape(prefixes))
            return [scores - ops.max(scores, -1, keepdims=True)], [ops.reshape(pointers, ops.shape(prefixes))]

        def retrace(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
            return [ops.take_along_axis(inputs[0], state[0], 1)], [state[0] // k]

        places = grid(batch, labels * k) % (labels * k)
        one_empty_prefix = ops.cast(places > 0, arrivals.dtype) * FORBIDDEN
        (prefixes,), (pointers,) = loop(
            extend, [one_empty_prefix], [lattice.emissions, column(lattice.joined)], [places]
        )
        scores, ends = ops.top_k(prefixes, k)
        return loop(retrace, [ends], [pointers], [ends], reverse=True)[1][0], scores > POSSIBLE

    return compiled(search)
