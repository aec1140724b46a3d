"""The three quantities that training differentiates, each with the difference of counts as its written gradient.

A log-probability is summed from token-by-token differences, since two sums over a long row would cancel each other's
digits. An impossible row is minus infinity, and sends no gradient.
"""

from typing import Any

from keras import ops

from kerascrf.crf.gradients import differentiable
from kerascrf.crf.indexing import column
from kerascrf.crf.lattice import FORBIDDEN, POSSIBLE, Layout, Scores, arrange, infinite, score_gradients
from kerascrf.crf.partition import expected_counts, log_increments
from kerascrf.crf.scan import Tensor


def _log_partition(scores: Scores, mask: Tensor, starts: Tensor | None) -> tuple[Tensor, Any]:
    lattice, layout = arrange(scores, mask, starts)
    increments, partition = log_increments(lattice)
    result = layout.total(increments)
    return infinite(result), (layout, partition, result < POSSIBLE)


def _log_partition_gradients(saved: Any, upstream: Tensor) -> Scores:
    layout, partition, impossible = saved
    return score_gradients(layout, *expected_counts(partition, ops.where(impossible, 0, upstream)))


def _log_prob(scores: Scores, mask: Tensor, starts: Tensor | None, tags: Tensor) -> tuple[Tensor, Any]:
    lattice, layout = arrange(scores, mask, starts)
    increments, partition = log_increments(lattice)
    tags, gold = lattice.follow(layout, tags)
    result, impossible = _log_ratio(layout, gold, increments)
    return result, (layout, partition, impossible, tags)


def _log_prob_gradients(saved: Any, upstream: Tensor) -> Scores:
    layout, partition, impossible, tags = saved
    weights = ops.where(impossible, 0, upstream)
    labels, pairs = expected_counts(partition, weights)
    size = ops.shape(pairs)[0]
    gold_labels = ops.where(ops.equal(column(tags), ops.arange(size, dtype="int32")), column(weights), 0)
    steps = ops.reshape(ops.where(layout.joined, weights, 0), (-1,))
    gold_pairs = ops.scatter(ops.reshape(partition.lattice.pairs(tags), (-1, 1)), steps, (size * size,))
    return score_gradients(layout, gold_labels - labels, ops.reshape(gold_pairs, (size, size)) - pairs)


def _partial_log_prob(scores: Scores, mask: Tensor, starts: Tensor | None, allowed: Tensor) -> tuple[Tensor, Any]:
    lattice, layout = arrange(scores, mask, starts)
    kept = ops.where(layout.inward(allowed) | ~column(layout.real), lattice.emissions, FORBIDDEN)
    (part, some), (whole, every) = log_increments(lattice._replace(emissions=kept)), log_increments(lattice)
    result, impossible = _log_ratio(layout, part, whole)
    return result, (layout, some, every, impossible)


def _partial_log_prob_gradients(saved: Any, upstream: Tensor) -> Scores:
    layout, some, every, impossible = saved
    weights = ops.where(impossible, 0, upstream)
    part, whole = expected_counts(some, weights), expected_counts(every, weights)
    return score_gradients(layout, part[0] - whole[0], part[1] - whole[1])


def _log_ratio(layout: Layout, part: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
    """From the increments of some paths' log-weight and of all paths': the log-probability, and if it is of nothing."""
    result = layout.total(ops.where(part < POSSIBLE, FORBIDDEN, part - whole))
    return infinite(ops.where(result > 0, 0, result)), result < POSSIBLE


log_partition = differentiable(_log_partition, _log_partition_gradients)
log_prob = differentiable(_log_prob, _log_prob_gradients)
partial_log_prob = differentiable(_partial_log_prob, _partial_log_prob_gradients)
