"""A cell run through time, with backpropagation through time written out.

Automatic differentiation of the loop would add to the weights' gradients at every step. Here the loop only finds
the gradient of the gates, and each weight's gradient is one large product afterwards.
"""

from collections.abc import Callable
from itertools import accumulate

from keras import ops

from kerascrf.crf.gradients import custom_gradient
from kerascrf.crf.scan import Tensor, Tensors, scan
from kerascrf.layers.cells import Cell


def recur(cell: Cell, x: Tensor, keep: Tensor, weights: Tensors, reverse: bool) -> Tensor:
    """The hidden states [tokens, batch, units] for inputs `x` [tokens, batch, features].

    `keep` [tokens, batch, 1] is 0 where the state is cleared before a token, and 1 elsewhere. `weights` are a Keras
    cell's: the kernel, the recurrent kernel, and the bias, which has a second row in a GRU.
    """

    @custom_gradient
    def run(x: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> tuple[Tensor, Callable[..., Tensors]]:
        # A tape would otherwise follow the loop as well, and keep what each of its steps computes.
        x, kernel, recurrent, bias = map(ops.stop_gradient, (x, kernel, recurrent, bias))
        units, two_biases = recurrent.shape[0], len(bias.shape) == 2
        zero = ops.zeros((ops.shape(x)[1], units), x.dtype)
        z = _unflatten(_flatten(x) @ kernel, x)

        def forward(state: Tensors, now: Tensors) -> tuple[Tensors, Tensors]:
            before = [part * now[1] for part in state]
            r = before[0] @ recurrent
            after, saved = (
                cell.forward(now[0] + bias[0], r + bias[1], before)
                if two_biases
                else cell.forward(now[0] + bias, r, before)
            )
            return after, [*after, *saved]

        like = [ops.tile(zero, (1, width)) for width in (1,) * cell.states + cell.saved]
        history = scan(forward, [zero] * cell.states, [z, keep], like, reverse)[1]

        def gradient(upstream: Tensor) -> Tensors:
            befores = [keep * _delay(part, reverse) for part in history[: cell.states]]
            transposed = ops.transpose(recurrent)

            def backward(d_state: Tensors, now: Tensors) -> tuple[Tensors, Tensors]:
                d_hidden, kept, *rest = now
                d_after = [d_state[0] + d_hidden, *d_state[1:]]
                d_z, d_r, d_before = cell.backward(d_after, rest[: cell.states], rest[cell.states :])
                d_gates = [d_z] if d_r is None else [d_z, d_r]
                d_before = [d_before[0] + d_gates[-1] @ transposed, *d_before[1:]]
                return [part * kept for part in d_before], d_gates

            inputs = [upstream, keep, *befores, *history[cell.states :]]
            d_gates = scan(backward, [zero] * cell.states, inputs, [z[0]] * (1 + two_biases), not reverse)[1]
            d_z, d_r = _flatten(d_gates[0]), _flatten(d_gates[-1])
            sources = [_flatten(x), ops.ones_like(d_z[:, :1]), _flatten(befores[0])]
            if two_biases:
                (d_kernel, d_bias), (d_second, d_recurrent) = _products(sources[:2], d_z), _products(sources[1:], d_r)
                d_bias = ops.concatenate([d_bias, d_second])
            else:
                d_kernel, d_bias, d_recurrent = _products(sources, d_z)
            return _unflatten(d_z @ ops.transpose(kernel), x), d_kernel, d_recurrent, ops.reshape(d_bias, bias.shape)

        return history[0], gradient

    return run(x, *weights)


def _products(sources: Tensors, d_gates: Tensor) -> Tensors:
    """`transpose(source) @ d_gates` for each source, as one product.

    XLA would fold a lone transpose into the product, and its kernel for that is half as fast.
    """
    product = ops.concatenate([ops.transpose(source) for source in sources]) @ d_gates
    return ops.split(product, list(accumulate(source.shape[1] for source in sources[:-1])))


def _delay(x: Tensor, reverse: bool) -> Tensor:
    """`x` one step earlier in the direction of travel, and 0 at the first step."""
    return ops.pad(x[1:], [(0, 1), (0, 0), (0, 0)]) if reverse else ops.pad(x[:-1], [(1, 0), (0, 0), (0, 0)])


def _flatten(x: Tensor) -> Tensor:
    return ops.reshape(x, (-1, x.shape[2]))


def _unflatten(x: Tensor, like: Tensor) -> Tensor:
    return ops.reshape(x, (*ops.shape(like)[:2], x.shape[1]))
