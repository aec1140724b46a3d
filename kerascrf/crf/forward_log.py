"""The forward algorithm in log space, and its backward pass: slower than on probabilities, and exact for any scores.

A message is the log-weight of the tokens before, given a token's label, up to a constant for each token. The
backward algorithm is the same sweep in reverse, over the mirrored lattice.
"""

from keras import ops

from kerascrf.crf.compiling import loop
from kerascrf.crf.indexing import blank_like, blank_table, column, following, previous
from kerascrf.crf.lattice import Lattice
from kerascrf.crf.scan import Tensor, Tensors


def sweep(lattice: Lattice, reverse: bool = False) -> Tensor:
    """The messages, [tokens, batch, labels]. Each starts from the distribution of the token before."""

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (alpha,), (emissions, joined) = state, inputs  # [batch, labels], and [batch, 1]
        message = ops.where(joined, log_sum(column(alpha) + lattice.transitions, 1), 0)
        return [normalised(message + emissions)], [message]

    blank = blank_like(lattice.emissions)
    return loop(step, [blank], [lattice.emissions, column(lattice.joined)], [blank], reverse)[1][0]


def sweep_gradients(lattice: Lattice, alphas: Tensor, upstream: Tensor, reverse: bool = False) -> tuple[Tensor, Tensor]:
    """The gradients of the emissions and the transitions, from those of the messages, taking the constants as fixed.

    It works out each token's [labels, labels] table again, where automatic differentiation would keep them all.
    """

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (later, total), (alpha, upstream, joined) = state, inputs
        origins = ops.softmax(column(alpha) + lattice.transitions, 1)  # [batch, from, to]
        flow = origins * ops.expand_dims(ops.where(joined, later + upstream, 0), 1)
        return [ops.sum(flow, 2), total + flow], [later]

    inputs = [following(alphas) if reverse else previous(alphas), upstream, column(lattice.joined)]
    blank = blank_like(alphas)
    (_, total), (emissions,) = loop(step, [blank, blank_table(alphas)], inputs, [blank], not reverse)
    return emissions, ops.sum(total, 0)


def log_sum(values: Tensor, axis: int = -1) -> Tensor:
    """`logsumexp` of finite values."""
    top = ops.stop_gradient(ops.max(values, axis))
    return top + ops.log(ops.sum(ops.exp(values - ops.expand_dims(top, axis)), axis))


def alphas(lattice: Lattice, messages: Tensor) -> Tensor:
    """[tokens, batch, labels]: log P(label), given only this token and those that the sweep has passed."""
    return normalised(messages + lattice.emissions)


def normalised(values: Tensor) -> Tensor:
    """As log-probabilities along the last axis."""
    return ops.log_softmax(values, -1)
