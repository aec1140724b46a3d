"""The forward and the backward pass of an LSTM, a GRU and a SimpleRNN, with backpropagation through time written out.

At each token, a cell's gates are computed from two projections, both [batch, gates * units] and in Keras' order:

    from_input  = x[t] @ kernel + bias
    from_hidden = h[t - 1] @ recurrent_kernel    (plus a second bias, in a GRU)

Automatic differentiation of the loop would add to the weights' gradients at every token. Here the loop finds only the
gradients of those two projections, and each weight's gradient is one large product afterwards. `d_x` stands for the
gradient of the loss with respect to `x`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from keras import ops

from kerascrf.crf.compiling import recurrent_scan
from kerascrf.crf.gradients import custom_gradient
from kerascrf.crf.scan import Tensor, Tensors


@dataclass(frozen=True)
class Cell:
    """One time step of a recurrent layer, and its derivative.

    Attributes:
        name: the name of ONNX's operator for this cell.
        state_count: how many tensors [batch, units] the state has. The hidden state is the first.
        saved_widths: the width of each tensor that `forward` saves, in multiples of the units.
        forward: maps `(from_input, from_hidden, state)` to `(next_state, saved)`.
        backward: maps `(d_next_state, state, saved)` to `(d_from_input, d_from_hidden, d_state)`. `d_from_hidden` is
            None where it equals `d_from_input`.
            `d_state` lacks the gradient through the recurrent kernel, which the caller adds.
    """

    name: str
    state_count: int
    saved_widths: tuple[int, ...]
    forward: Callable[[Tensor, Tensor, Tensors], tuple[Tensors, Tensors]]
    backward: Callable[[Tensors, Tensors, Tensors], tuple[Tensor, Tensor | None, Tensors]]


def _lstm_forward(from_input: Tensor, from_hidden: Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
    _, c_before = state
    # The gates i, f and o take a sigmoid, and the candidate g a tanh. As sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, one tanh
    # activates all four.
    scale = ops.cast(np.repeat([0.5, 0.5, 1, 0.5], c_before.shape[1]), from_input.dtype)
    gates = ops.tanh((from_input + from_hidden) * scale) * scale + (1 - scale)
    i, f, g, o = ops.split(gates, 4, axis=1)
    c = f * c_before + i * g
    tanh_c = ops.tanh(c)
    h = o * tanh_c
    return [h, c], [gates, tanh_c]


def _lstm_backward(d_next_state: Tensors, state: Tensors, saved: Tensors) -> tuple[Tensor, None, Tensors]:
    d_h, d_c = d_next_state
    _, c_before = state
    gates, tanh_c = saved
    i, f, g, o = ops.split(gates, 4, axis=1)
    d_c = d_c + d_h * o * (1 - tanh_c * tanh_c)
    # Each gate is one factor of a product, in c or in h. Its gradient is the product's, times the other factor, times
    # the slope of its activation. Taken gate by gate, each would read so many tensors that XLA would not vectorise it.
    d_products = ops.concatenate([d_c, d_c, d_c, d_h], axis=1)
    other_factors = ops.concatenate([g, c_before, i, tanh_c], axis=1)
    lowest = ops.cast(np.repeat([0, 0, -1, 0], c_before.shape[1]), gates.dtype)  # of a sigmoid, and of a tanh
    slopes = (1 - gates) * (gates - lowest)
    d_gates = d_products * other_factors * slopes
    return d_gates, None, [0.0, d_c * f]


def _gru_forward(from_input: Tensor, from_hidden: Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
    (h_before,) = state
    input_update, input_reset, input_candidate = ops.split(from_input, 3, axis=1)
    hidden_update, hidden_reset, hidden_candidate = ops.split(from_hidden, 3, axis=1)
    update = ops.sigmoid(input_update + hidden_update)
    reset = ops.sigmoid(input_reset + hidden_reset)
    candidate = ops.tanh(input_candidate + reset * hidden_candidate)
    h = candidate + update * (h_before - candidate)
    return [h], [update, reset, candidate, hidden_candidate]


def _gru_backward(d_next_state: Tensors, state: Tensors, saved: Tensors) -> tuple[Tensor, Tensor, Tensors]:
    (d_h,) = d_next_state
    (h_before,) = state
    update, reset, candidate, hidden_candidate = saved
    d_update = d_h * (h_before - candidate) * update * (1 - update)
    d_candidate = d_h * (1 - update) * (1 - candidate * candidate)
    d_reset = d_candidate * hidden_candidate * reset * (1 - reset)
    d_from_input = ops.concatenate([d_update, d_reset, d_candidate], axis=1)
    d_from_hidden = ops.concatenate([d_update, d_reset, d_candidate * reset], axis=1)
    return d_from_input, d_from_hidden, [d_h * update]


def _rnn_forward(from_input: Tensor, from_hidden: Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
    h = ops.tanh(from_input + from_hidden)
    return [h], [h]


def _rnn_backward(d_next_state: Tensors, state: Tensors, saved: Tensors) -> tuple[Tensor, None, Tensors]:
    (d_h,) = d_next_state
    (h,) = saved
    return d_h * (1 - h * h), None, [0.0]


LSTM = Cell("LSTM", state_count=2, saved_widths=(4, 1), forward=_lstm_forward, backward=_lstm_backward)
GRU = Cell("GRU", state_count=1, saved_widths=(1, 1, 1, 1), forward=_gru_forward, backward=_gru_backward)
RNN = Cell("RNN", state_count=1, saved_widths=(1,), forward=_rnn_forward, backward=_rnn_backward)


def run_cell(cell: Cell, x: Tensor, keep: Tensor, weights: Tensors, reverse: bool) -> Tensor:
    """Run a cell over a sequence, differentiably in the inputs and the weights.

    Args:
        cell: `LSTM`, `GRU` or `RNN`.
        x: [tokens, batch, features].
        keep: [tokens, batch, 1], 0 where the state is cleared before a token, and 1 elsewhere.
        weights: a Keras cell's kernel, recurrent kernel and bias. A GRU's bias has a second row.
        reverse: run from the last token to the first.

    Returns:
        The hidden states, [tokens, batch, units].
    """

    @custom_gradient
    def run(*tensors: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensors]]:
        # A tape would otherwise follow the loop as well, and keep what each of its steps computes.
        x, *weights = map(ops.stop_gradient, tensors)
        states, saved = _forward_pass(cell, x, keep, weights, reverse)

        def gradients(d_outputs: Tensor) -> Tensors:
            return _backward_pass(cell, x, keep, weights, reverse, states, saved, d_outputs)

        return states[0], gradients

    return run(x, *weights)


def _forward_pass(cell: Cell, x: Tensor, keep: Tensor, weights: Tensors, reverse: bool) -> tuple[Tensors, Tensors]:
    """Return the state after each token, and what the cell saved there: tensors [tokens, batch, ...]."""
    kernel, recurrent_kernel, bias = weights
    projected = _unflatten(_flatten(x) @ kernel, x)  # for all tokens at once

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        from_input, kept = inputs
        state = [part * kept for part in state]
        from_hidden = state[0] @ recurrent_kernel
        if _has_two_biases(bias):
            next_state, saved = cell.forward(from_input + bias[0], from_hidden + bias[1], state)
        else:
            next_state, saved = cell.forward(from_input + bias, from_hidden, state)
        return next_state, [*next_state, *saved]

    zeros = _zeros_per_row(x, recurrent_kernel.shape[0])
    first_state = [zeros] * cell.state_count
    templates = first_state + [ops.tile(zeros, (1, width)) for width in cell.saved_widths]
    _, outputs = recurrent_scan(step, first_state, [projected, keep], templates, reverse)
    return outputs[: cell.state_count], outputs[cell.state_count :]


def _backward_pass(
    cell: Cell,
    x: Tensor,
    keep: Tensor,
    weights: Tensors,
    reverse: bool,
    states: Tensors,
    saved: Tensors,
    d_outputs: Tensor,
) -> Tensors:
    """Backpropagate through time. Return the gradients of `x`, the kernel, the recurrent kernel and the bias."""
    kernel, recurrent_kernel, bias = weights
    units, gate_units = recurrent_kernel.shape
    states_before = [keep * _delay(part, reverse) for part in states]
    recurrent_transposed = ops.transpose(recurrent_kernel)

    def step(d_state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        d_output, kept, *history = inputs
        state_before, saved_now = history[: cell.state_count], history[cell.state_count :]
        # The hidden state is both this token's output and the next step's input.
        d_state = [d_state[0] + d_output, *d_state[1:]]
        d_from_input, d_from_hidden, d_before = cell.backward(d_state, state_before, saved_now)
        d_projections = [d_from_input] if d_from_hidden is None else [d_from_input, d_from_hidden]
        d_hidden_before = d_before[0] + d_projections[-1] @ recurrent_transposed
        return [part * kept for part in (d_hidden_before, *d_before[1:])], d_projections

    d_last_state = [_zeros_per_row(x, units)] * cell.state_count
    templates = [_zeros_per_row(x, gate_units)] * (2 if _has_two_biases(bias) else 1)
    _, d_projections = recurrent_scan(
        step, d_last_state, [d_outputs, keep, *states_before, *saved], templates, not reverse
    )

    # From here on, each token of each row is a row of a matrix. A bias is a weight whose input is always 1.
    d_from_input, d_from_hidden = _flatten(d_projections[0]), _flatten(d_projections[-1])
    inputs, ones, hidden_before = _flatten(x), ops.ones_like(d_from_input[:, :1]), _flatten(states_before[0])
    if _has_two_biases(bias):
        d_kernel, d_input_bias = _weight_gradients([inputs, ones], d_from_input)
        d_hidden_bias, d_recurrent_kernel = _weight_gradients([ones, hidden_before], d_from_hidden)
        d_bias = ops.concatenate([d_input_bias, d_hidden_bias])
    else:
        d_kernel, d_bias, d_recurrent_kernel = _weight_gradients([inputs, ones, hidden_before], d_from_input)
    d_x = _unflatten(d_from_input @ ops.transpose(kernel), x)
    return d_x, d_kernel, d_recurrent_kernel, ops.reshape(d_bias, bias.shape)


def _weight_gradients(inputs: Tensors, d_projection: Tensor) -> Tensors:
    """Compute `transpose(x) @ d_projection` for each of the inputs, as one product.

    XLA would fold a lone transpose into the product, and its kernel for that is half as fast.
    """
    product = ops.concatenate([ops.transpose(x) for x in inputs]) @ d_projection
    boundaries = list(accumulate(x.shape[1] for x in inputs[:-1]))
    return ops.split(product, boundaries)


def _has_two_biases(bias: Tensor) -> bool:
    return len(bias.shape) == 2


def _zeros_per_row(x: Tensor, width: int) -> Tensor:
    """Return zeros [batch, width], for `x` [tokens, batch, features]."""
    return ops.zeros((ops.shape(x)[1], width), x.dtype)


def _delay(x: Tensor, reverse: bool) -> Tensor:
    """Shift [tokens, batch, units] so that each step holds the values of the step before, and the first holds zeros."""
    if reverse:
        return ops.pad(x[1:], [(0, 1), (0, 0), (0, 0)])
    return ops.pad(x[:-1], [(1, 0), (0, 0), (0, 0)])


def _flatten(x: Tensor) -> Tensor:
    """Reshape [tokens, batch, width] to [tokens * batch, width]."""
    return ops.reshape(x, (-1, x.shape[2]))


def _unflatten(x: Tensor, like: Tensor) -> Tensor:
    """Reshape [tokens * batch, width] to [tokens, batch, width], with the tokens and batch of `like`."""
    return ops.reshape(x, (*ops.shape(like)[:2], x.shape[1]))
