"""Viterbi decoding: the best path, and the k best.

With emissions e and transitions T, the score of the best prefix that ends in label j at token t is

    best[t, j] = max over i of (best[t - 1, i] + T[i, j]) + e[t, j]

The textbook stores the argmax of each of those maxima as a backpointer. Here `backtrack` finds it again from `best`,
for the one label a token that is on the path, since an argmax costs more than a maximum. `viterbi_step.py` computes
the maximum.
"""

import functools
from collections.abc import Callable

from keras import ops

from kerascrf.crf.compiling import compiled, compiled_scan
from kerascrf.crf.indexing import argmax, column, following, grid, max_last_axis, take, zeros_for_step
from kerascrf.crf.lattice import FORBIDDEN, LOWEST_ALLOWED, ChainScores, Lattice, build_lattice
from kerascrf.crf.scan import Tensor, Tensors
from kerascrf.crf.viterbi_step import LegalPairs, make_step


@compiled
def decode(scores: ChainScores, mask: Tensor, starts: Tensor | None, legal_pairs: LegalPairs | None) -> Tensor:
    """Find the best path of each row.

    Args:
        scores: the chain's scores.
        mask: bool [batch, tokens].
        starts: bool [batch, tokens], true where a sentence starts, or None if each row is one sentence.
        legal_pairs: the only transitions that need trying, or None for all.

    Returns:
        The tags, int32 [batch, tokens]: 0 where masked, and -1 in a row with no legal path.
    """
    lattice, slots = build_lattice(scores, mask, starts)
    max_over_predecessors = make_step(lattice.transitions, legal_pairs)

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (best_before,) = state  # [batch, labels]
        emissions, joined = inputs  # [batch, labels], and [batch, 1] that is 0 where a sentence starts
        best = joined * max_over_predecessors(best_before, joined) + emissions
        # Only differences matter, and a growing total would round them away.
        return [best - ops.max(best, -1, keepdims=True)], [best]

    zeros = zeros_for_step(lattice.emissions)
    joined = column(ops.cast(lattice.joined, zeros.dtype))
    _, (prefix_scores,) = compiled_scan(step, [zeros], [lattice.emissions, joined], [zeros])
    return slots.to_batch(backtrack(prefix_scores, lattice.transitions, lattice.joined))


def backtrack(prefix_scores: Tensor, transitions: Tensor, joined: Tensor) -> Tensor:
    """Choose the tags from last to first, each as the best predecessor of the one after it.

    Args:
        prefix_scores: [tokens, batch, labels], the score of the prefix that ends in each label.
        transitions: [labels, labels].
        joined: bool [tokens, batch], the lattice's.

    Returns:
        The tags, int32 [tokens, batch]. A row with no legal path, or with a NaN among its scores, is -1 throughout.
    """
    transitions_into = ops.transpose(transitions)  # [to, from]

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (next_tags,) = state  # [batch]
        scores, has_next = inputs  # [batch, labels], and [batch, 1] that is 0 where a sentence ends
        tags = argmax(scores + has_next * take(transitions_into, next_tags))
        return [tags], [tags]

    zeros = ops.zeros(ops.shape(prefix_scores)[1:2], "int32")
    has_next = column(ops.cast(following(joined), prefix_scores.dtype))
    _, (tags,) = compiled_scan(step, [zeros], [prefix_scores, has_next], [zeros], reverse=True)
    has_path = ops.all(max_last_axis(prefix_scores) > LOWEST_ALLOWED, 0)
    # A maximum may pass over NaN, so the prefixes need not show one that is in the transitions.
    free_of_nan = ~ops.any(ops.isnan(transitions))
    return ops.where(has_path & free_of_nan, tags, -1)


@functools.cache
def k_best_decoder(k: int) -> Callable[[Lattice], tuple[Tensor, Tensor]]:
    """Compile k-best Viterbi, which keeps k prefixes for each label, and backpointers [tokens, batch, labels * k].

    Returns:
        A function from a lattice to its paths [tokens, batch, k], best first, and bool [batch, k] for which exist.
    """

    def decode_k_best(lattice: Lattice) -> tuple[Tensor, Tensor]:
        _, batch, labels = ops.shape(lattice.emissions)
        transitions_into = ops.repeat(ops.transpose(lattice.transitions), k, 1)  # [to, from * k]

        def extend(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
            (prefix_scores,) = state  # [batch, labels * k]
            emissions, joined = inputs
            shape = ops.shape(prefix_scores)
            # A new sentence extends the paths of the one before, without a transition.
            candidates = ops.expand_dims(prefix_scores, 1) + ops.where(column(joined), transitions_into, 0)
            scores, backpointers = ops.top_k(candidates, k)  # [batch, to, k]
            scores = ops.reshape(scores + column(emissions), shape)
            return [scores - ops.max(scores, -1, keepdims=True)], [ops.reshape(backpointers, shape)]

        def follow_backpointers(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
            (prefix_ids,) = state  # [batch, k], each of them label * k + rank
            (backpointers,) = inputs
            return [ops.take_along_axis(backpointers, prefix_ids, 1)], [prefix_ids // k]

        prefix_ids = grid(batch, labels * k) % (labels * k)
        one_empty_prefix = ops.cast(prefix_ids > 0, transitions_into.dtype) * FORBIDDEN
        inputs = [lattice.emissions, column(lattice.joined)]
        (prefix_scores,), (backpointers,) = compiled_scan(extend, [one_empty_prefix], inputs, [prefix_ids])
        path_scores, last_ids = ops.top_k(prefix_scores, k)
        _, (paths,) = compiled_scan(follow_backpointers, [last_ids], [backpointers], [last_ids], reverse=True)
        return paths, path_scores > LOWEST_ALLOWED

    return compiled(decode_k_best)
