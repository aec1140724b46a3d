"""The forward algorithm in log space, and its backward pass: slower than on probabilities, and exact for any scores.

A message is the log-weight of the tokens before, given a token's label, up to a constant for each token. The
backward algorithm is the same sweep in reverse, over the mirrored lattice.
"""

from keras import ops

from kerascrf.crf.compiling import loop
from kerascrf.crf.indexing import column, following, previous
from kerascrf.crf.lattice import Lattice
from kerascrf.scan import Tensor, Tensors


def sweep(lattice: Lattice, reverse: bool = False) -> Tensor:
    """The messages, [tokens, batch, labels]. Each starts from the distribution of the token before."""

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (alpha,), (emissions, joined) = state, inputs  # [batch, labels], and [batch, 1]
        message = ops.where(joined, log_sum(column(alpha) + lattice.transitions, 1), 0)
        return [normalised(message + emissions)], [message]

    blank = ops.zeros(ops.shape(lattice.emissions)[1:], lattice.emissions.dtype)
    return loop(step, [blank], [lattice.emissions, column(lattice.joined)], [blank], reverse)[1][0]


def sweep_gradients(
    lattice: Lattice, messages: Tensor, upstream: Tensor, reverse: bool = False
) -> tuple[Tensor, Tensor]:
    """The gradients of the emissions and the transitions, from those of the messages, taking the constants as fixed.

    It works out each token's [labels, labels] table again, where automatic differentiation would keep them all.
    """

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (later, total), (alpha, upstream, joined) = state, inputs
        origins = ops.softmax(column(alpha) + lattice.transitions, 1)  # [batch, from, to]
        flow = origins * ops.expand_dims(ops.where(joined, later + upstream, 0), 1)
        return [ops.sum(flow, 2), total + flow], [later]

    alphas = (following if reverse else previous)(normalised(messages + lattice.emissions))
    batch, labels = ops.shape(messages)[1:]
    blank, table = ops.zeros((batch, labels), messages.dtype), ops.zeros((batch, labels, labels), messages.dtype)
    (_, total), (emissions,) = loop(
        step, [blank, table], [alphas, upstream, column(lattice.joined)], [blank], not reverse
    )
    return emissions, ops.sum(total, 0)


def log_sum(values: Tensor, axis: int = -1) -> Tensor:
    """`logsumexp` of finite values."""
    peak = ops.stop_gradient(ops.max(values, axis))
    return peak + ops.log(ops.sum(ops.exp(values - ops.expand_dims(peak, axis)), axis))


def normalised(values: Tensor) -> Tensor:
    """As log-probabilities along the last axis."""
    return ops.log_softmax(values, -1)
