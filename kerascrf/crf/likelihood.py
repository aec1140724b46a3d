"""The log-partition and the log-likelihoods that training differentiates, with their gradients written out.

The gradient of log Z is the expected count of each label and each transition, so that of a log-likelihood is the gold
counts less the expected ones. Log Z comes from the scaled forward algorithm, or from the log-space one for a row that
the scaled one cannot be trusted with.

A log-probability is summed from token-by-token differences, since two sums over a long row would cancel each other's
digits. An impossible row is minus infinity, and sends no gradient.
"""

from typing import Any, NamedTuple

from keras import ops

from kerascrf.crf import forward_algorithm, forward_algorithm_scaled
from kerascrf.crf.forward_algorithm_scaled import SweepPairs
from kerascrf.crf.gradients import differentiable
from kerascrf.crf.indexing import column, following
from kerascrf.crf.lattice import (
    FORBIDDEN,
    LOWEST_ALLOWED,
    ChainScores,
    Lattice,
    SlotMap,
    build_lattice,
    score_gradients,
    to_infinite,
)
from kerascrf.crf.scan import Tensor


class Partition(NamedTuple):
    """What the gradient of a lattice's log-partition needs from its forward pass."""

    lattice: Lattice
    scaled: forward_algorithm_scaled.ScaledSweeps
    log_alphas: Tensor  # [tokens, batch, labels]; zeros if every row is trusted


def _log_partition_increments(lattice: Lattice, pairs: SweepPairs) -> tuple[Tensor, Partition]:
    """Return what each token adds to the log-partition, [tokens, batch], and what the gradient needs."""
    scaled, scaled_increments = forward_algorithm_scaled.forward_backward(lattice, pairs)

    def all_trusted() -> tuple[Tensor, Tensor]:
        return scaled_increments, ops.zeros_like(lattice.emissions)

    def some_in_log_space() -> tuple[Tensor, Tensor]:
        messages = forward_algorithm.sweep(lattice)
        exact = forward_algorithm.logsumexp(messages + lattice.emissions)
        return ops.where(scaled.trusted, scaled_increments, exact), forward_algorithm.to_alphas(lattice, messages)

    increments, log_alphas = ops.cond(ops.all(scaled.trusted), all_trusted, some_in_log_space)
    return increments, Partition(lattice, scaled, log_alphas)


def _expected_counts(partition: Partition, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the gradients of sum(weights * log Z) at the lattice's emissions and transitions."""
    lattice, scaled, log_alphas = partition
    label_counts, pair_counts = forward_algorithm_scaled.expected_counts(scaled, lattice.joined, weights)

    def all_trusted() -> tuple[Tensor, Tensor]:
        return label_counts, pair_counts

    def some_in_log_space() -> tuple[Tensor, Tensor]:
        # At a sentence's last token alpha is the marginal, and backpropagation carries that to the tokens before.
        weights_at_ends = ops.where(following(lattice.joined) | scaled.trusted, 0, weights)
        at_ends = ops.exp(log_alphas) * column(weights_at_ends)
        before_ends, more_pairs = forward_algorithm.sweep_gradients(lattice, log_alphas, at_ends)
        return label_counts + at_ends + before_ends, pair_counts + more_pairs

    return ops.cond(ops.all(scaled.trusted), all_trusted, some_in_log_space)


def _gold_counts(lattice: Lattice, tags: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Count a path's labels, [tokens, batch, labels], and its transitions, [labels, labels], times the weights."""
    labels = ops.shape(lattice.transitions)[0]
    is_gold = ops.equal(column(tags), ops.arange(labels, dtype="int32"))
    label_counts = ops.where(is_gold, column(weights), 0)
    transition_ids = ops.reshape(lattice.transition_ids(tags), (-1, 1))
    transition_weights = ops.reshape(ops.where(lattice.joined, weights, 0), (-1,))
    pair_counts = ops.scatter(transition_ids, transition_weights, (labels * labels,))
    return label_counts, ops.reshape(pair_counts, (labels, labels))


def _log_ratio(slots: SlotMap, part: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
    """Compute the log-probability of a set of paths.

    Args:
        slots: the lattice's map.
        part: [tokens, batch], what each token adds to the log-weight of those paths.
        whole: [tokens, batch], the same for all paths.

    Returns:
        The log-probability, [batch], and bool [batch], true where the set holds no legal path.
    """
    log_ratio = slots.sum_over_tokens(ops.where(part < LOWEST_ALLOWED, FORBIDDEN, part - whole))
    at_most_0 = ops.where(log_ratio > 0, 0, log_ratio)  # rounding may leave it a little above
    return to_infinite(at_most_0), log_ratio < LOWEST_ALLOWED


def _log_partition_forward(
    scores: ChainScores, mask: Tensor, starts: Tensor | None, pairs: SweepPairs
) -> tuple[Tensor, Any]:
    lattice, slots = build_lattice(scores, mask, starts)
    increments, partition = _log_partition_increments(lattice, pairs)
    result = slots.sum_over_tokens(increments)
    impossible = result < LOWEST_ALLOWED
    return to_infinite(result), (slots, partition, impossible)


def _log_partition_backward(saved: Any, upstream: Tensor) -> ChainScores:
    slots, partition, impossible = saved
    weights = ops.where(impossible, 0, upstream)
    return score_gradients(slots, *_expected_counts(partition, weights))


def _log_prob_forward(
    scores: ChainScores, mask: Tensor, starts: Tensor | None, pairs: SweepPairs, tags: Tensor
) -> tuple[Tensor, Any]:
    lattice, slots = build_lattice(scores, mask, starts)
    increments, partition = _log_partition_increments(lattice, pairs)
    tags, gold_scores = lattice.read_path(slots, tags)
    result, impossible = _log_ratio(slots, gold_scores, increments)
    return result, (slots, partition, impossible, tags)


def _log_prob_backward(saved: Any, upstream: Tensor) -> ChainScores:
    slots, partition, impossible, tags = saved
    weights = ops.where(impossible, 0, upstream)
    expected_labels, expected_pairs = _expected_counts(partition, weights)
    gold_labels, gold_pairs = _gold_counts(partition.lattice, tags, weights)
    return score_gradients(slots, gold_labels - expected_labels, gold_pairs - expected_pairs)


def _partial_log_prob_forward(
    scores: ChainScores, mask: Tensor, starts: Tensor | None, pairs: SweepPairs, allowed: Tensor
) -> tuple[Tensor, Any]:
    lattice, slots = build_lattice(scores, mask, starts)
    allowed = slots.to_lattice(allowed) | ~column(slots.real)
    restricted = lattice._replace(emissions=ops.where(allowed, lattice.emissions, FORBIDDEN))
    restricted_increments, restricted_partition = _log_partition_increments(restricted, pairs)
    increments, partition = _log_partition_increments(lattice, pairs)
    result, impossible = _log_ratio(slots, restricted_increments, increments)
    return result, (slots, restricted_partition, partition, impossible)


def _partial_log_prob_backward(saved: Any, upstream: Tensor) -> ChainScores:
    slots, restricted_partition, partition, impossible = saved
    weights = ops.where(impossible, 0, upstream)
    allowed_labels, allowed_pairs = _expected_counts(restricted_partition, weights)
    expected_labels, expected_pairs = _expected_counts(partition, weights)
    return score_gradients(slots, allowed_labels - expected_labels, allowed_pairs - expected_pairs)


# Each takes the arguments of its forward function, and returns [batch]. `LinearChain` documents them.
log_partition = differentiable(_log_partition_forward, _log_partition_backward)
log_prob = differentiable(_log_prob_forward, _log_prob_backward)
partial_log_prob = differentiable(_partial_log_prob_forward, _partial_log_prob_backward)
