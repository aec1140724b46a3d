"""The one loop over time, which the chain and the recurrent layers share."""

from collections.abc import Callable, Sequence
from typing import Any

import keras

from kerascrf.crf.mode import current_mode

Tensor = Any
Tensors = Sequence[Tensor]
Step = Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]


def scan(step: Step, state: Tensors, inputs: Tensors, like: Tensors, reverse: bool = False) -> tuple[Tensors, Tensors]:
    """Run `state, outputs = step(state, inputs at one time)` along axis 0, and return the last state and all outputs.

    Time comes first here alone, because a loop reads and writes whole slices of it. The outputs stand in the order
    of the inputs, in reverse too. `like` holds a tensor with the shape and dtype of each of one step's outputs.
    """
    if native := current_mode().native_loops:
        return native.scan(step, state, inputs, like, reverse)
    if keras.backend.backend() == "tensorflow":
        return scan_tensorflow(step, state, inputs, like, reverse)
    if keras.backend.backend() == "jax":
        import jax

        return jax.lax.scan(lambda s, x: tuple(map(tuple, step(s, x))), tuple(state), tuple(inputs), reverse=reverse)
    order = slice(None, None, -1 if reverse else 1)
    rows = []
    for now in list(zip(*inputs, strict=True))[order]:
        state, outputs = step(state, now)
        rows.append(outputs)
    return state, [keras.ops.stack(column) for column in zip(*rows[order], strict=True)]


def scan_tensorflow(
    step: Step, state: Tensors, inputs: Tensors, like: Tensors, reverse: bool, steps: Tensor | None = None
) -> tuple[Tensors, Tensors]:
    """`keras.ops.scan` ties the outputs to the state's shape and copies its inputs, so this is a loop of its own.

    It reads only the first `steps` times, if told so.
    """
    import tensorflow as tf

    size = keras.ops.shape(inputs[0])[0]
    steps = size if steps is None else steps

    def body(done: Tensor, state: Tensors, arrays: Tensors) -> tuple[Tensor, Tensors, Tensors]:
        t = steps - 1 - done if reverse else done
        after, outputs = step(state, [tf.gather(x, t) for x in inputs])
        after = [tf.ensure_shape(new, old.shape) for new, old in zip(after, state, strict=True)]
        return done + 1, after, [array.write(t, x) for array, x in zip(arrays, outputs, strict=True)]

    arrays = [tf.TensorArray(x.dtype, size, element_shape=x.shape) for x in like]
    _, state, arrays = tf.while_loop(lambda done, *_: done < steps, body, (0, list(state), arrays))
    if isinstance(size, int):
        return state, [array.stack() for array in arrays]
    # After no steps, `stack` would lack the shape.
    return state, [
        tf.raw_ops.TensorListStack(input_handle=array.flow, element_shape=tf.shape(x), element_dtype=x.dtype)
        for array, x in zip(arrays, like, strict=True)
    ]
