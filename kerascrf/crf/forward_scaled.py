"""The forward-backward algorithm on scaled probabilities, one matrix product a token, and the proof that it held.

Probabilities underflow, and a path that is lost early may be the one that wins later. So every step adds a floor
that exceeds whatever it can lose, and both sweeps become upper bounds. The floors' share of the result at a token is
then at most `floor * labels / overlap`, where the overlap is the sum of forward * emissions * backward. A row is
trusted if that share is within rounding at every token, which in float32 allows disagreements of about 60 nats.
"""

from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from kerascrf.crf.compiling import loop
from kerascrf.crf.indexing import blank_like, column, following, peak, previous
from kerascrf.crf.lattice import POSSIBLE, Lattice
from kerascrf.scan import Tensor, Tensors


class Sweeps(NamedTuple):
    emissions: Tensor  # [tokens, batch, labels]: exponentiated, at most 1
    transitions: Tensor  # [labels, labels]: likewise
    forward: Tensor  # [tokens, batch, labels]: the weight of the tokens before, given this label
    backward: Tensor  # [tokens, batch, labels]: the weight of the tokens after
    norms: Tensor  # [tokens, batch]: the sum of forward * emissions
    overlap: Tensor  # [tokens, batch]
    trusted: Tensor  # [batch]


def sweeps(lattice: Lattice) -> tuple[Sweeps, Tensor]:
    """Both sweeps, and what each token adds to the log-partition, [tokens, batch]."""
    limits = np.finfo(keras.backend.standardize_dtype(lattice.emissions.dtype))
    floor, tolerance = float(limits.tiny) * 1e4, float(limits.eps) * 10
    peaks = ops.maximum(peak(lattice.emissions), POSSIBLE)
    top = ops.maximum(ops.max(lattice.transitions), POSSIBLE)
    emissions, transitions = ops.exp(lattice.emissions - column(peaks)), ops.exp(lattice.transitions - top)

    forward = _sweep(emissions, transitions, lattice.joined, floor, reverse=False)
    backward = _sweep(emissions, ops.transpose(transitions), following(lattice.joined), floor, reverse=True)
    alphas = forward * emissions
    norms, overlap = ops.sum(alphas, -1), ops.sum(alphas * backward, -1)
    least = ops.cast(ops.shape(transitions)[0], overlap.dtype) * (floor / tolerance)
    trusted = ops.all(overlap > least, 0)
    norms, overlap = (ops.where(trusted, x, 1) for x in (norms, overlap))  # safe to divide by
    increments = peaks + (ops.log(norms) + ops.where(lattice.joined, top, 0))
    return Sweeps(emissions, transitions, forward, backward, norms, overlap, trusted), increments


def expected_counts(found: Sweeps, joined: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The marginals and the summed pair marginals of the trusted rows, each row times its weight."""
    after = found.emissions * found.backward * column(ops.where(found.trusted, weights, 0) / found.overlap)
    before = ops.where(column(joined), previous(found.forward * found.emissions / column(found.norms)), 0)
    flat = (-1, ops.shape(after)[-1])
    pairs = ops.transpose(ops.reshape(before, flat)) @ ops.reshape(after, flat)
    return found.forward * after, found.transitions * pairs


def _sweep(emissions: Tensor, transitions: Tensor, joined: Tensor, floor: float, reverse: bool) -> Tensor:
    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (alpha,), (emissions, joined) = state, inputs  # [batch, labels], and [batch, 1]
        message = ops.where(joined, alpha @ transitions, 1)
        alpha = message * emissions + floor
        return [alpha / ops.sum(alpha, -1, keepdims=True)], [message]

    blank = blank_like(emissions)
    return loop(step, [blank], [emissions, column(joined)], [blank], reverse)[1][0]
