"""The log-partition and its gradient: on scaled probabilities, and again in log space for the rows that need it."""

from typing import NamedTuple

from keras import ops

from kerascrf.crf import forward_log, forward_scaled
from kerascrf.crf.indexing import column, following
from kerascrf.crf.lattice import Lattice
from kerascrf.crf.scan import Tensor


class Partition(NamedTuple):
    lattice: Lattice
    scaled: forward_scaled.Sweeps
    alphas: Tensor  # [tokens, batch, labels], in log space; zeros if every row is trusted


def log_increments(lattice: Lattice) -> tuple[Tensor, Partition]:
    """What each token adds to the log-partition, [tokens, batch], and what the gradient needs."""
    scaled, increments = forward_scaled.sweeps(lattice)

    def exactly() -> tuple[Tensor, Tensor]:
        messages = forward_log.sweep(lattice)
        exact = forward_log.log_sum(messages + lattice.emissions)
        return ops.where(scaled.trusted, increments, exact), forward_log.alphas(lattice, messages)

    mended, alphas = ops.cond(ops.all(scaled.trusted), lambda: (increments, ops.zeros_like(lattice.emissions)), exactly)
    return mended, Partition(lattice, scaled, alphas)


def expected_counts(partition: Partition, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of the lattice's emissions and transitions in the sum of `weights * log_partition`."""
    lattice, scaled, alphas = partition
    labels, pairs = forward_scaled.expected_counts(scaled, lattice.joined, weights)

    def exactly() -> tuple[Tensor, Tensor]:
        ends = ops.where(following(lattice.joined) | scaled.trusted, 0, weights)
        last = ops.exp(alphas) * column(ends)
        earlier, more_pairs = forward_log.sweep_gradients(lattice, alphas, last)
        return labels + last + earlier, pairs + more_pairs

    return ops.cond(ops.all(scaled.trusted), lambda: (labels, pairs), exactly)
