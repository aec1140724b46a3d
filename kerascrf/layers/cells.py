"""One time step of each recurrent cell, and its derivative. Gates stand in Keras' order.

`z` is the input's share of the gates and `r` the hidden state's, both [batch, gates * units] with their biases.
`forward` gives the next state and what `backward` needs of this step. `backward` turns the gradient of that state
into those of `z`, of `r`, and of the state before by every way but through `r`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from keras import ops

from kerascrf.crf.scan import Tensor, Tensors


@dataclass(frozen=True)
class Cell:
    name: str
    states: int  # the hidden state comes first
    saved: tuple[int, ...]  # the width of each saved tensor, in units
    forward: Callable[[Tensor, Tensor, Tensors], tuple[Tensors, Tensors]]
    backward: Callable[[Tensors, Tensors, Tensors], tuple[Tensor, Tensor | None, Tensors]]  # None: the same as z's


def _lstm_forward(z: Tensor, r: Tensor, before: Tensors) -> tuple[Tensors, Tensors]:
    # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one pass activates all four gates.
    half = ops.cast(np.repeat([0.5, 0.5, 1, 0.5], before[0].shape[1]), z.dtype)
    gates = ops.tanh((z + r) * half) * half + (1 - half)
    i, f, g, o = ops.split(gates, 4, axis=1)
    cell = f * before[1] + i * g
    squashed = ops.tanh(cell)
    return [o * squashed, cell], [gates, squashed]


def _lstm_backward(d_after: Tensors, before: Tensors, saved: Tensors) -> tuple[Tensor, None, Tensors]:
    (i, f, g, o), squashed = ops.split(saved[0], 4, axis=1), saved[1]
    d_hidden = d_after[0]
    d_cell = d_after[1] + d_hidden * o * (1 - squashed * squashed)
    d_i = d_cell * g * i * (1 - i)
    d_f = d_cell * before[1] * f * (1 - f)
    d_g = d_cell * i * (1 - g * g)
    d_o = d_hidden * squashed * o * (1 - o)
    return ops.concatenate([d_i, d_f, d_g, d_o], axis=1), None, [0.0, d_cell * f]


def _gru_forward(z: Tensor, r: Tensor, before: Tensors) -> tuple[Tensors, Tensors]:
    (z_update, z_reset, z_new), (r_update, r_reset, r_new) = ops.split(z, 3, axis=1), ops.split(r, 3, axis=1)
    update, reset = ops.sigmoid(z_update + r_update), ops.sigmoid(z_reset + r_reset)
    new = ops.tanh(z_new + reset * r_new)
    return [new + update * (before[0] - new)], [update, reset, new, r_new]


def _gru_backward(d_after: Tensors, before: Tensors, saved: Tensors) -> tuple[Tensor, Tensor, Tensors]:
    update, reset, new, r_new = saved
    d_update = d_after[0] * (before[0] - new) * update * (1 - update)
    d_new = d_after[0] * (1 - update) * (1 - new * new)
    d_reset = d_new * r_new * reset * (1 - reset)
    d_z, d_r = (ops.concatenate([d_update, d_reset, last], axis=1) for last in (d_new, d_new * reset))
    return d_z, d_r, [d_after[0] * update]


def _rnn_forward(z: Tensor, r: Tensor, before: Tensors) -> tuple[Tensors, Tensors]:
    hidden = ops.tanh(z + r)
    return [hidden], [hidden]


def _rnn_backward(d_after: Tensors, before: Tensors, saved: Tensors) -> tuple[Tensor, None, Tensors]:
    return d_after[0] * (1 - saved[0] * saved[0]), None, [0.0]


LSTM = Cell("LSTM", 2, (4, 1), _lstm_forward, _lstm_backward)
GRU = Cell("GRU", 1, (1, 1, 1, 1), _gru_forward, _gru_backward)
RNN = Cell("RNN", 1, (1,), _rnn_forward, _rnn_backward)
