"""The forward-backward algorithm on scaled probabilities, one matrix product a token, and the proof that it held.

Probabilities underflow, and a path that is lost early may be the one that wins later. So every step adds a floor
that exceeds whatever it can lose, and both sweeps become upper bounds. The floors' share of the result at a token is
then at most `floor * labels / overlap`, where the overlap is the sum of forward * emissions * backward. A row is
trusted if that share is within rounding at every token.

Emissions and messages count in units of 1 / ONE, which puts the float's upper range to use: in float32, tokens may
disagree by 100 nats instead of 60. Compilers reorder chains of products, so no product here has three factors.
"""

import math
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from kerascrf.crf.compiling import loop
from kerascrf.crf.indexing import TENSORFLOW, blank_like, column, following, peak, previous
from kerascrf.crf.lattice import FORBIDDEN, POSSIBLE, Lattice
from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Tensor, Tensors

HEADROOM = 39.0
ONE = math.exp(HEADROOM)  # its square, summed over 40,000 labels, is a float32
NEGLIGIBLE = -60.0  # a transition this far below the best one is left to the floor


class Sweeps(NamedTuple):
    transitions: Tensor  # [labels, labels]: exponentiated, at most 1
    forward: Tensor  # [tokens, batch, labels]: the weight of the tokens before, given this label
    backward: Tensor  # [tokens, batch, labels]: the weight of the tokens after
    alphas: Tensor  # [tokens, batch, labels]: forward * emissions, normalised
    totals: Tensor  # [tokens, batch]: the sum of alphas * backward
    trusted: Tensor  # [batch]


def sweeps(lattice: Lattice) -> tuple[Sweeps, Tensor]:
    """Both sweeps, and what each token adds to the log-partition, [tokens, batch]."""
    limits = np.finfo(keras.backend.standardize_dtype(lattice.emissions.dtype))
    peaks, top = ops.maximum(peak(lattice.emissions), POSSIBLE), ops.maximum(ops.max(lattice.transitions), POSSIBLE)
    emissions = ops.exp(lattice.emissions - column(peaks) + HEADROOM)
    gaps = lattice.transitions - top
    transitions = ops.where(gaps < NEGLIGIBLE, 0, ops.exp(gaps))
    dropped = ops.max(ops.where(gaps < NEGLIGIBLE, gaps, FORBIDDEN))
    log_floor = ops.maximum(dropped + 1, math.log(float(limits.tiny) * 1e4) - HEADROOM)
    floor = ops.exp(log_floor + 2 * HEADROOM)

    forward = _sweep(emissions, transitions, lattice.joined, floor, reverse=False)
    backward = _sweep(emissions, ops.transpose(transitions), following(lattice.joined), floor, reverse=True)
    alphas = forward * emissions
    norms = ops.sum(alphas, -1) + floor
    alphas = alphas / column(norms * (1 / ONE))
    totals = ops.sum(alphas * backward, -1)

    log_norms = logarithm(norms, factors=2)
    log_overlaps = log_norms + ops.log(totals) - 2 * HEADROOM
    labels = ops.cast(ops.shape(transitions)[0], totals.dtype)
    trusted = ops.all(log_overlaps > log_floor + ops.log(labels / (10 * float(limits.eps))), 0)
    increments = peaks + (log_norms + ops.where(lattice.joined, top, 0))
    return Sweeps(transitions, forward, backward, alphas, totals, trusted), increments


def expected_counts(found: Sweeps, joined: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The marginals and the summed pair marginals of the trusted rows, each row times its weight."""
    marginals = ops.where(column(found.trusted), found.alphas * found.backward / column(found.totals), 0)
    marginals = marginals * column(weights)
    # A label's marginal is shared among the labels before it, as they contributed to its forward message.
    shares = ops.where(column(joined) & (found.forward > 0), marginals / found.forward, 0)
    flat = (-1, ops.shape(shares)[-1])
    pairs = _product(ops.transpose(ops.reshape(previous(found.alphas), flat)), ops.reshape(shares, flat))
    return marginals, ops.where(found.transitions > 0, found.transitions * pairs, 0)


def logarithm(values: Tensor, factors: int = 1) -> Tensor:
    """Back in plain units. The first form keeps the digits of an ordinary value, the second the range of a tiny one."""
    return ops.where(values > 1, ops.log(values * ONE**-factors), ops.log(values) - factors * HEADROOM)


def _sweep(emissions: Tensor, transitions: Tensor, joined: Tensor, floor: Tensor, reverse: bool) -> Tensor:
    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (alpha,), (emissions, joined) = state, inputs  # [batch, labels], and [batch, 1]
        message = ops.where(joined, _product(alpha, transitions), ONE)
        alpha = message * emissions + floor
        return [alpha / (ops.sum(alpha, -1, keepdims=True) * (1 / ONE))], [message]

    blank = blank_like(emissions)
    return loop(step, [blank], [emissions, column(joined)], [blank], reverse)[1][0]


def _product(left: Tensor, right: Tensor) -> Tensor:
    """Multiply two matrices in full precision. On a GPU, TensorFloat-32 would round the factors to ten bits."""
    if keras.backend.backend() == "jax":
        return left.dot(right, precision="highest")
    if TENSORFLOW and _has_tensor_float_32() and not current_mode().native_loops:
        # TensorFlow can turn it off only for the whole process, but it never applies to float64.
        return ops.cast(ops.cast(left, "float64") @ ops.cast(right, "float64"), left.dtype)
    return left @ right


def _has_tensor_float_32() -> bool:
    """Whether TensorFlow may run a float32 product in TensorFloat-32."""
    import tensorflow as tf

    has_gpu = tf.test.is_built_with_cuda() and tf.config.get_visible_devices("GPU")
    return bool(has_gpu) and tf.config.experimental.tensor_float_32_execution_enabled()
