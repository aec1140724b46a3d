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

from kerascrf.crf.compiling import compiled, compiled_scan, xla_will_compile
from kerascrf.crf.indexing import argmax, column, following, grid, max_last_axis, take, zeros_for_step
from kerascrf.crf.lattice import FORBIDDEN, LOWEST_ALLOWED, ChainScores, Lattice, build_lattice
from kerascrf.crf.legal_pairs import LegalPairs
from kerascrf.crf.scan import Tensor, Tensors
from kerascrf.crf.viterbi_step import FEW_LABELS, ViterbiStep, batch_last_step, make_step, suits_batch_last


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
    prefix_scores = _best_prefixes(lattice, legal_pairs)
    return slots.to_batch(backtrack(prefix_scores, lattice.transitions, lattice.joined))


def _best_prefixes(lattice: Lattice, legal_pairs: LegalPairs | None) -> Tensor:
    """Compute `best` of the module's docstring, up to a constant for each token: [tokens, batch, labels]."""
    joined = ops.cast(lattice.joined, lattice.emissions.dtype)
    if suits_batch_last(lattice.transitions):
        step = batch_last_step(lattice.transitions, batch=ops.shape(joined)[1])
        emissions = ops.transpose(lattice.emissions, (0, 2, 1))
        return ops.transpose(_sweep(step, emissions, joined, label_axis=0), (0, 2, 1))
    return _sweep(make_step(lattice.transitions, legal_pairs), lattice.emissions, column(joined), label_axis=1)


def _sweep(max_over_predecessors: ViterbiStep, emissions: Tensor, joined: Tensor, label_axis: int) -> Tensor:
    """Run the recursion of the module's docstring, and return `best` in the shape of the emissions.

    Args:
        max_over_predecessors: computes the recursion's maximum.
        emissions: [tokens, batch, labels] or [tokens, labels, batch].
        joined: 0 where a sentence starts, and 1 elsewhere. Each token's values broadcast over its labels.
        label_axis: where the labels are in one token's emissions.
    """

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (best_before,) = state
        emissions, joined = inputs
        best = joined * max_over_predecessors(best_before, joined) + emissions
        # Only differences matter, and a growing total would round them away.
        return [best - ops.max(best, label_axis, keepdims=True)], [best]

    zeros = zeros_for_step(emissions)
    _, (prefix_scores,) = compiled_scan(step, [zeros], [emissions, joined], [zeros])
    return prefix_scores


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
    has_many_labels = (transitions.shape[0] or 0) > FEW_LABELS
    find_best = _argmax_by_maxima if has_many_labels and xla_will_compile() else argmax

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (next_tags,) = state  # [batch]
        scores, has_next = inputs  # [batch, labels], and [batch, 1] that is 0 where a sentence ends
        tags = find_best(scores + has_next * take(transitions_into, next_tags))
        return [tags], [tags]

    zeros = ops.zeros(ops.shape(prefix_scores)[1:2], "int32")
    has_next = column(ops.cast(following(joined), prefix_scores.dtype))
    _, (tags,) = compiled_scan(step, [zeros], [prefix_scores, has_next], [zeros], reverse=True)
    return ops.where(_has_path(prefix_scores, transitions), tags, -1)


def _argmax_by_maxima(scores: Tensor) -> Tensor:
    """Compute `argmax` of [batch, labels] from two maxima, which XLA vectorises, as it does not an argmax."""
    last = ops.shape(scores)[1] - 1
    places_from_last = ops.cast(last - ops.arange(last + 1), "float32")
    is_best = scores >= column(max_last_axis(scores))
    return last - ops.cast(max_last_axis(ops.where(is_best, places_from_last, 0)), "int32")


def _has_path(prefix_scores: Tensor, transitions: Tensor) -> Tensor:
    """Flag the rows that have a legal path, and no NaN among their scores: [batch]."""
    has_path = ops.all(max_last_axis(prefix_scores) > LOWEST_ALLOWED, 0)
    # A maximum may pass over NaN, so the prefixes need not show one that is in the transitions.
    return has_path & ~ops.any(ops.isnan(transitions))


@functools.cache
def k_best_decoder(k: int) -> Callable[[Lattice, LegalPairs | None], tuple[Tensor, Tensor]]:
    """Compile the search for the k best paths: Viterbi's forward pass, and then a beam search from the last token.

    The beam holds k suffixes. Each is ranked by the best whole path that ends in it, which Viterbi's prefix scores give
    exactly, so no suffix of the k best paths ever leaves the beam. A suffix's `margin` is the score of that path less
    the score of the best path of all.

    Returns:
        A function from a lattice and its legal pairs to the paths [tokens, batch, k], best first, and bool [batch, k]
        for which exist.
    """

    def decode_k_best(lattice: Lattice, legal_pairs: LegalPairs | None) -> tuple[Tensor, Tensor]:
        _, batch, labels = ops.shape(lattice.emissions)
        prefix_scores = _best_prefixes(lattice, legal_pairs)
        transitions_into = ops.transpose(lattice.transitions)  # [to, from]

        def extend(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
            next_tags, margins = state  # [batch, k] each
            scores, has_next = inputs  # [batch, 1, labels], and [batch, 1, 1] that is 0 where a sentence ends
            scores = scores + has_next * take(transitions_into, next_tags)  # [batch, k, labels]
            candidates = column(margins) + (scores - column(max_last_axis(scores)))
            margins, choices = ops.top_k(ops.reshape(candidates, (-1, k * labels)), k)
            return [choices % labels, margins], [choices]  # a choice is the rank that it extends * labels + its tag

        def follow_choices(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
            (ranks,) = state  # [batch, k]: where each path's suffix stood in the beam at this token
            (choices,) = inputs
            chosen = ops.take_along_axis(choices, ranks, 1)
            return [chosen // labels], [chosen % labels]

        ranks = grid(batch, k) % k
        one_empty_suffix = [ops.zeros_like(ranks), ops.cast(ranks > 0, prefix_scores.dtype) * FORBIDDEN]
        has_next = ops.cast(following(lattice.joined), prefix_scores.dtype)
        inputs = [ops.expand_dims(prefix_scores, 2), column(column(has_next))]
        (_, margins), (choices,) = compiled_scan(extend, one_empty_suffix, inputs, [ranks], reverse=True)
        _, (paths,) = compiled_scan(follow_choices, [ranks], [choices], [ranks])
        return paths, column(_has_path(prefix_scores, lattice.transitions)) & (margins > LOWEST_ALLOWED)

    return compiled(decode_k_best)
