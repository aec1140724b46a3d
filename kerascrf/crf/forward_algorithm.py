"""The forward algorithm in log space, and its gradient. It is exact for any scores, and slower than the scaled form.

With emissions e and transitions T, the textbook's recursion is taken in two halves:

    message[t, j] = logsumexp over i of (alpha[t - 1, i] + T[i, j]),    or 0 where a sentence starts
    alpha[t, j]   = message[t, j] + e[t, j] - c[t]

The constant c[t] makes alpha[t] a distribution, so that a long row loses no digits, and log Z is the sum of all c[t].
The backward algorithm is the same sweep in reverse over the mirrored lattice: its messages are the textbook's beta.
"""

from collections.abc import Callable

from keras import ops

from kerascrf.crf.compiling import compiled_scan
from kerascrf.crf.indexing import column, following, previous, zeros_for_pairs, zeros_for_step
from kerascrf.crf.lattice import Lattice
from kerascrf.crf.scan import Tensor, Tensors

FEW_LABELS = 12  # up to here, a token's table of pairs is faster than any form with matrix products


def has_few_labels(transitions: Tensor) -> bool:
    """Return whether the number of labels is known before the graph runs, and at most `FEW_LABELS`."""
    labels = transitions.shape[0]
    return labels is not None and labels <= FEW_LABELS


def sweep(lattice: Lattice, reverse: bool = False, propagate: Callable[[Tensor], Tensor] | None = None) -> Tensor:
    """Run the forward algorithm, or with `reverse` and a mirrored lattice the backward one.

    Args:
        lattice: the chain.
        reverse: run from the last token to the first.
        propagate: another way from alpha to the next message, [batch, labels] each, than the table of pairs.

    Returns:
        The messages, [tokens, batch, labels].
    """

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (alpha,) = state  # [batch, labels]
        emissions, joined = inputs  # [batch, labels], [batch, 1]
        message = propagate(alpha) if propagate else logsumexp(column(alpha) + lattice.transitions, 1)
        message = ops.where(joined, message, 0)
        alpha = ops.log_softmax(message + emissions)
        return [alpha], [message]

    zeros = zeros_for_step(lattice.emissions)
    _, (messages,) = compiled_scan(step, [zeros], [lattice.emissions, column(lattice.joined)], [zeros], reverse)
    return messages


def to_alphas(lattice: Lattice, messages: Tensor) -> Tensor:
    """Turn messages into log P(label | this token and those that the sweep has passed): [tokens, batch, labels]."""
    return ops.log_softmax(messages + lattice.emissions)


def sweep_gradients(
    lattice: Lattice, alphas: Tensor, d_messages: Tensor, reverse: bool = False
) -> tuple[Tensor, Tensor]:
    """Backpropagate through `sweep`, with its constants c[t] held fixed.

    Each token's [labels, labels] table is computed again, where automatic differentiation would keep them all.

    Args:
        lattice: the lattice that was swept.
        alphas: [tokens, batch, labels], from `to_alphas`.
        d_messages: [tokens, batch, labels], the gradient of the messages.
        reverse: as it was for the sweep.

    Returns:
        The gradients of the emissions, [tokens, batch, labels], and of the transitions, [labels, labels].
    """

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        d_alpha, d_transitions = state  # [batch, labels], [batch, from, to]
        alpha_before, d_message, joined = inputs
        d_message = ops.where(joined, d_alpha + d_message, 0)
        predecessors = ops.softmax(column(alpha_before) + lattice.transitions, 1)  # P(from | to)
        d_pair_scores = predecessors * ops.expand_dims(d_message, 1)
        d_alpha_before = ops.sum(d_pair_scores, 2)
        return [d_alpha_before, d_transitions + d_pair_scores], [d_alpha]

    alphas_before = following(alphas) if reverse else previous(alphas)
    inputs = [alphas_before, d_messages, column(lattice.joined)]
    zeros = zeros_for_step(alphas)
    state = [zeros, zeros_for_pairs(alphas)]
    (_, d_transitions), (d_emissions,) = compiled_scan(step, state, inputs, [zeros], not reverse)
    return d_emissions, ops.sum(d_transitions, 0)


def logsumexp(values: Tensor, axis: int = -1) -> Tensor:
    """Compute log(sum(exp(values))) along an axis. The values are finite, so it needs no guard against infinity."""
    largest = ops.stop_gradient(ops.max(values, axis))
    return largest + ops.log(ops.sum(ops.exp(values - ops.expand_dims(largest, axis)), axis))
