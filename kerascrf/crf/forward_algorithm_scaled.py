"""The forward-backward algorithm on scaled probabilities: one matrix product a token, and a check on underflow.

It is the recursion of `forward_algorithm.py` with every score exponentiated, as in Rabiner's scaling for HMMs:

    message[t] = alpha[t - 1] @ exp(T)
    alpha[t]   = (message[t] * exp(e[t]) + floor) / norm[t]

Two things are added to the textbook's form.

The floor. Probabilities underflow, and a path that is lost early may be the one that wins later. So every step adds a
floor that exceeds whatever it can lose, and both sweeps become upper bounds. The floors' share of the result at a token
is then at most `floor * labels / overlap`, where the overlap is the sum of forward * emissions * backward. A row is
trusted if that share is within rounding at every token. The caller computes the other rows again in log space.

The scale. Emissions and messages are multiplied by `SCALE`, which puts the float's upper range to use: in float32,
neighbouring tokens may disagree by 100 nats instead of 60. Compilers reorder chains of products, which could then
overflow, so no product here has three factors.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from kerascrf.crf.compiling import compiled_scan
from kerascrf.crf.indexing import TENSORFLOW, column, following, max_last_axis, previous, zeros_for_step
from kerascrf.crf.lattice import FORBIDDEN, LOWEST_ALLOWED, Lattice
from kerascrf.crf.legal_pairs import LegalPairs, find_legal_pairs
from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Tensor, Tensors

LOG_SCALE = 39.0
SCALE = math.exp(LOG_SCALE)  # its square, summed over 40,000 labels, is a float32
NEGLIGIBLE = -60.0  # nats; a transition this far below the best one is dropped, and the floor covers it
UNDERFLOW_MARGIN = 1e4  # the floor is at least this many times the smallest normal float
TRUSTED_ERROR = 10  # the largest share of a trusted row that the floors may have, in units of the float's epsilon
MOST_LABELS_FOR_DENSE = 256  # up to here, gathering the legal pairs costs more than multiplying by zeros

Product = Callable[[Tensor], Tensor]  # from [batch, from] to [batch, to]


class ScaledSweeps(NamedTuple):
    """The results of the forward and the backward sweep, times `SCALE`."""

    transitions: Tensor  # [labels, labels]: exponentiated and at most 1, without the scale
    forward: Tensor  # [tokens, batch, labels]: the weight of the tokens before, given this label
    backward: Tensor  # [tokens, batch, labels]: the weight of the tokens after
    alphas: Tensor  # [tokens, batch, labels]: forward * emissions, normalised
    totals: Tensor  # [tokens, batch]: the sum of alphas * backward
    trusted: Tensor  # bool [batch]: underflow has cost the row no more than rounding does

    def marginals(self) -> Tensor:
        """Return P(label) at each token, which holds in the trusted rows: [tokens, batch, labels]."""
        return self.alphas * self.backward / column(self.totals)


class SweepPairs(NamedTuple):
    """The legal pairs as each sweep meets them, or None where it multiplies by the whole table."""

    forward: LegalPairs | None = None
    backward: LegalPairs | None = None


ALL_PAIRS = SweepPairs()


def pairs_for_sweeps(legal: np.ndarray | None) -> SweepPairs:
    """Split the legal pairs, bool [labels, labels], for `forward_backward`, if there are enough labels to gain."""
    if legal is None or len(legal) <= MOST_LABELS_FOR_DENSE:
        return ALL_PAIRS
    return SweepPairs(find_legal_pairs(legal), find_legal_pairs(legal.T))


def forward_backward(lattice: Lattice, pairs: SweepPairs = ALL_PAIRS) -> tuple[ScaledSweeps, Tensor]:
    """Run both sweeps, and judge which rows can be trusted.

    Returns:
        The sweeps, and what each token adds to the log-partition, [tokens, batch].
    """
    limits = np.finfo(keras.backend.standardize_dtype(lattice.emissions.dtype))

    # Exponentiate each score relative to the best of its kind.
    best_emissions = ops.maximum(max_last_axis(lattice.emissions), LOWEST_ALLOWED)  # [tokens, batch]
    best_transition = ops.maximum(ops.max(lattice.transitions), LOWEST_ALLOWED)
    emissions = ops.exp(lattice.emissions - column(best_emissions) + LOG_SCALE)
    gaps = lattice.transitions - best_transition
    transitions = ops.where(gaps < NEGLIGIBLE, 0, ops.exp(gaps))

    # The floor exceeds both the largest transition that was dropped and whatever can underflow.
    largest_dropped = ops.max(ops.where(gaps < NEGLIGIBLE, gaps, FORBIDDEN))
    log_underflow = math.log(float(limits.tiny) * UNDERFLOW_MARGIN) - LOG_SCALE
    log_floor = ops.maximum(largest_dropped + 1, log_underflow)
    floor = ops.exp(log_floor + 2 * LOG_SCALE)

    times_transitions = _make_product(transitions, pairs.forward)
    times_mirrored = _make_product(ops.transpose(transitions), pairs.backward)
    forward = _sweep(emissions, times_transitions, lattice.joined, floor, reverse=False)
    backward = _sweep(emissions, times_mirrored, following(lattice.joined), floor, reverse=True)
    alphas = forward * emissions
    norms = ops.sum(alphas, -1) + floor
    alphas = alphas / column(norms * (1 / SCALE))
    totals = ops.sum(alphas * backward, -1)

    log_norms = unscaled_log(norms, power=2)
    log_overlaps = log_norms + ops.log(totals) - 2 * LOG_SCALE
    labels = ops.cast(ops.shape(transitions)[0], totals.dtype)
    least_log_overlap = log_floor + ops.log(labels / (TRUSTED_ERROR * float(limits.eps)))
    trusted = ops.all(log_overlaps > least_log_overlap, 0)

    increments = best_emissions + (log_norms + ops.where(lattice.joined, best_transition, 0))
    return ScaledSweeps(transitions, forward, backward, alphas, totals, trusted), increments


def expected_counts(sweeps: ScaledSweeps, joined: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Compute the expected counts of labels and of transitions in the trusted rows.

    Args:
        sweeps: from `forward_backward`.
        joined: bool [tokens, batch], the lattice's.
        weights: [batch], a factor for each row's counts.

    Returns:
        The marginals, [tokens, batch, labels], and the pair marginals summed over tokens and rows, [labels, labels].
    """
    marginals = ops.where(column(sweeps.trusted), sweeps.marginals(), 0)
    marginals = marginals * column(weights)
    # A label's marginal is shared among the labels before it, as they contributed to its forward message.
    shares = ops.where(column(joined) & (sweeps.forward > 0), marginals / sweeps.forward, 0)
    flat_shape = (-1, ops.shape(shares)[-1])  # [tokens * batch, labels]
    alphas_before = ops.reshape(previous(sweeps.alphas), flat_shape)
    pair_sums = exact_matmul(ops.transpose(alphas_before), ops.reshape(shares, flat_shape))
    return marginals, ops.where(sweeps.transitions > 0, sweeps.transitions * pair_sums, 0)


def unless_trusted(trusted: Tensor, scaled: Tensor, in_log_space: Callable[[], Tensor]) -> Tensor:
    """Replace each row of a result [..., batch, labels] that is not `trusted` with that of its log-space form.

    That form runs only if some row needs it.
    """
    return ops.cond(ops.all(trusted), lambda: scaled, lambda: ops.where(column(trusted), scaled, in_log_space()))


def unscaled_log(values: Tensor, power: int = 1) -> Tensor:
    """Compute log(values / SCALE**power).

    Dividing first keeps the digits of an ordinary value, and subtracting afterwards keeps the range of a tiny one.
    """
    return ops.where(values > 1, ops.log(values * SCALE**-power), ops.log(values) - power * LOG_SCALE)


def _make_product(transitions: Tensor, pairs: LegalPairs | None) -> Product:
    """Make a function that multiplies by the exponentiated transitions, and skips all but the legal pairs if given."""
    if pairs is None:
        return lambda alpha: exact_matmul(alpha, transitions)
    block, from_first, from_second = pairs.split_transitions(transitions)
    block_by_column = ops.transpose(block)  # [to, from]

    def product(alpha: Tensor) -> Tensor:
        of_block, of_first, of_second = pairs.split(alpha)
        return pairs.join(exact_matmul(block_by_column, of_block), of_first * from_first + of_second * from_second)

    return product


def _sweep(emissions: Tensor, times_transitions: Product, joined: Tensor, floor: Tensor, reverse: bool) -> Tensor:
    """Run the recursion of the module's docstring, and return the messages: [tokens, batch, labels]."""

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (alpha,) = state  # [batch, labels]
        emissions, joined = inputs  # [batch, labels], [batch, 1]
        message = ops.where(joined, times_transitions(alpha), SCALE)
        alpha = message * emissions + floor
        norm = ops.sum(alpha, -1, keepdims=True) * (1 / SCALE)
        return [alpha / norm], [message]

    zeros = zeros_for_step(emissions)
    _, (messages,) = compiled_scan(step, [zeros], [emissions, column(joined)], [zeros], reverse)
    return messages


def exact_matmul(left: Tensor, right: Tensor) -> Tensor:
    """Multiply two matrices in full precision. On a GPU, TensorFloat-32 would round the factors to ten bits."""
    if keras.backend.backend() == "jax":
        return left.dot(right, precision="highest")
    if TENSORFLOW and _has_tensor_float_32() and not current_mode().native_loops:
        # TensorFlow can turn it off only for the whole process, but it never applies to float64.
        return ops.cast(ops.cast(left, "float64") @ ops.cast(right, "float64"), left.dtype)
    return left @ right


def _has_tensor_float_32() -> bool:
    """Return whether TensorFlow may run a float32 product in TensorFloat-32."""
    import tensorflow as tf

    has_gpu = tf.test.is_built_with_cuda() and tf.config.get_visible_devices("GPU")
    return bool(has_gpu) and tf.config.experimental.tensor_float_32_execution_enabled()
