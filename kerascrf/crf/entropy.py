"""The entropy of the tag before a token, given each label there: the terms that a chain's entropy sums.

With the forward algorithm's alpha at the token before, P(from i | to j) is the softmax over i of alpha[i] + T[i, j].
For a few labels, its entropy is taken from each token's table of pairs. For more it comes from matrix products, as

    log(total[j]) - sum over i of exp(alpha[i] + T[i, j]) * (alpha[i] + T[i, j]) / total[j]

where total[j] is the softmax's denominator.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from kerascrf.crf.compiling import compiled_scan
from kerascrf.crf.forward_algorithm import has_few_labels
from kerascrf.crf.forward_algorithm_scaled import (
    LOG_SCALE,
    SCALE,
    UNDERFLOW_MARGIN,
    exact_matmul,
    unless_trusted,
    unscaled_log,
)
from kerascrf.crf.gradients import differentiable
from kerascrf.crf.indexing import argmax, column, take, zeros_for_pairs, zeros_for_step
from kerascrf.crf.scan import Tensor, Tensors


def predecessor_entropies(alphas_before: Tensor, transitions: Tensor, weights: Tensor) -> Tensor:
    """Compute the entropy of the tag before, given each label, differentiably in the alphas and the transitions.

    Args:
        alphas_before: [tokens, batch, labels], log-probabilities at the token before.
        transitions: [labels, labels].
        weights: [tokens, batch, labels], the probability by which the caller multiplies each entropy. Where that is
            negligible, the entropy may be anything finite.

    Returns:
        The entropies, [tokens, batch, labels].
    """
    if has_few_labels(transitions):
        return _from_tables((alphas_before, transitions))
    return _from_products((alphas_before, transitions), ops.stop_gradient(weights))


def _softmax_entropy(scores: Tensor, axis: int) -> Tensor:
    log_probs = ops.log_softmax(scores, axis)
    return -ops.sum(ops.exp(log_probs) * log_probs, axis)


def _tables_forward(scores: Tensors) -> tuple[Tensor, Any]:
    """Take the entropies from the tables. The tokens are independent: the loop only keeps memory to one table."""
    alphas_before, transitions = scores

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (alpha,) = inputs
        return state, [_softmax_entropy(column(alpha) + transitions, 1)]

    _, (entropies,) = compiled_scan(step, [], [alphas_before], [zeros_for_step(alphas_before)])
    return entropies, (alphas_before, transitions, entropies)


def _products_forward(scores: Tensors, weights: Tensor) -> tuple[Tensor, Any]:
    """Take the entropies from matrix products, or from the tables in a row where a total that matters underflows."""
    alphas_before, transitions = scores
    limits = np.finfo(keras.backend.standardize_dtype(transitions.dtype))
    labels = ops.shape(transitions)[0]

    def product(by_token: Tensor, by_pair: Tensor) -> Tensor:
        return ops.reshape(exact_matmul(ops.reshape(by_token, (-1, labels)), by_pair), ops.shape(by_token))

    gaps = transitions - ops.max(transitions, 0)  # a constant for each `to` changes no softmax
    exp_alphas, exp_gaps = ops.exp(alphas_before + LOG_SCALE), ops.exp(gaps + LOG_SCALE)
    totals = product(exp_alphas, exp_gaps)
    weighted_scores = product(exp_alphas * alphas_before, exp_gaps) + product(exp_alphas, exp_gaps * gaps)
    underflows = totals < float(limits.tiny) * SCALE * UNDERFLOW_MARGIN / float(limits.eps)
    entropies = ops.where(underflows, 0, ops.relu(unscaled_log(totals, power=2) - weighted_scores / totals))

    # That difference rounds away a tiny entropy. It would show only at a token's likeliest label, since the weight of
    # any other adds at least as much to the chain's entropy. So that label's entropy is computed from its own column.
    likeliest = argmax(weights)  # [tokens, batch]
    of_likeliest = _softmax_entropy(alphas_before + take(ops.transpose(transitions), likeliest), -1)
    is_likeliest = ops.equal(column(likeliest), ops.arange(labels, dtype="int32"))
    entropies = ops.where(is_likeliest, column(of_likeliest), entropies)

    is_lost = underflows & ~is_likeliest & (weights > float(limits.eps) ** 3)
    entropies = unless_trusted(~ops.any(is_lost, (0, 2)), entropies, lambda: _tables_forward(scores)[0])
    return entropies, (alphas_before, transitions, entropies)


def _backward(saved: Any, d_entropies: Tensor) -> Tensors:
    alphas_before, transitions, entropies = saved

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (d_transitions,) = state  # [batch, from, to]
        alpha, entropy, d_entropy = inputs
        log_probs = ops.log_softmax(column(alpha) + transitions, 1)
        # The derivative of a softmax's entropy H at a logit is -p * (log p + H).
        derivative = -ops.exp(log_probs) * (log_probs + ops.expand_dims(entropy, 1))
        d_pair_scores = derivative * ops.expand_dims(d_entropy, 1)
        return [d_transitions + d_pair_scores], [ops.sum(d_pair_scores, 2)]

    state, inputs = [zeros_for_pairs(alphas_before)], [alphas_before, entropies, d_entropies]
    (d_transitions,), (d_alphas,) = compiled_scan(step, state, inputs, [zeros_for_step(alphas_before)])
    return d_alphas, ops.sum(d_transitions, 0)


_from_tables = differentiable(_tables_forward, _backward)
_from_products = differentiable(_products_forward, _backward)
