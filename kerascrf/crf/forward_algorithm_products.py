"""The forward algorithm in log space with one matrix product a token, exact for the least of its messages too.

Each step exponentiates alpha, multiplies it by the exponentiated transitions, and takes the logarithm again. Only that
product can underflow, and with alpha times `SCALE` squared it spans about 150 nats in float32. The form of
`forward_algorithm_scaled.py` needs no logarithms and is faster, but is exact only for the labels that are likely.
"""

import math

import keras
import numpy as np
from keras import ops

from kerascrf.crf import forward_algorithm
from kerascrf.crf.forward_algorithm_scaled import (
    LOG_SCALE,
    NEGLIGIBLE,
    TRUSTED_ERROR,
    exact_matmul,
    unless_trusted,
    unscaled_log,
)
from kerascrf.crf.indexing import column, following, previous
from kerascrf.crf.lattice import FORBIDDEN, LOWEST_ALLOWED, Lattice, to_finite
from kerascrf.crf.scan import Tensor


def sweep(lattice: Lattice, reverse: bool = False) -> Tensor:
    """Compute the messages of `forward_algorithm.sweep`, which itself runs only for a row that underflows here."""
    messages, trusted = checked_sweep(lattice, reverse)
    return unless_trusted(trusted, messages, lambda: forward_algorithm.sweep(lattice, reverse))


def checked_sweep(lattice: Lattice, reverse: bool) -> tuple[Tensor, Tensor]:
    """Run the sweep with products, and judge which rows can be trusted.

    Each message of a trusted row is so large that whatever its product has lost is within rounding, or else belongs
    to a label that no path reaches.

    Returns:
        The messages, [tokens, batch, labels], and bool [batch].
    """
    dtype = keras.backend.standardize_dtype(lattice.emissions.dtype)
    best_into = ops.max(lattice.transitions, 0)  # [to]
    gaps = lattice.transitions - best_into
    factors = ops.where(gaps < NEGLIGIBLE, 0, ops.exp(gaps))

    def propagate(alpha: Tensor) -> Tensor:
        sums = exact_matmul(ops.exp(alpha + 2 * LOG_SCALE), factors)
        return to_finite(unscaled_log(sums, power=2) + best_into)

    messages = forward_algorithm.sweep(lattice, reverse, propagate)

    # A term of a product is lost if it underflows, or if its transition was dropped.
    limits = np.finfo(dtype)
    largest_dropped = ops.max(ops.where(gaps < NEGLIGIBLE, gaps, FORBIDDEN), 0)  # [to]
    largest_lost = ops.maximum(largest_dropped, math.log(limits.tiny) - 2 * LOG_SCALE)
    labels = ops.cast(ops.shape(gaps)[0], dtype)
    is_large = messages - best_into > largest_lost + ops.log(labels / (TRUSTED_ERROR * float(limits.eps)))

    is_possible = ops.cast(messages + lattice.emissions > LOWEST_ALLOWED, dtype)
    is_possible_before = following(is_possible) if reverse else previous(is_possible)
    predecessor_counts = is_possible_before @ ops.cast(lattice.transitions > LOWEST_ALLOWED, dtype)
    is_unreached = ops.equal(predecessor_counts, 0) & (messages < LOWEST_ALLOWED)
    return messages, ops.all(is_large | is_unreached | ~column(lattice.joined), (0, 2))
