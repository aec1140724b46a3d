"""The one loop over time, which the chain and the recurrent layers share."""

from collections.abc import Callable, Sequence
from typing import Any

import keras

from kerascrf.crf.mode import current_mode

Tensor = Any
Tensors = Sequence[Tensor]
Step = Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]


def scan(step: Step, state: Tensors, inputs: Tensors, like: Tensors, reverse: bool = False) -> tuple[Tensors, Tensors]:
    """Run a step at each time, and carry its state from one time to the next.

    Time is the first axis here, because a loop reads and writes whole slices of it.

    Args:
        step: maps the state and the inputs at one time to the next state and the outputs at that time.
        state: the state before the first step.
        inputs: tensors [tokens, ...].
        like: a tensor with the shape and dtype of each of one step's outputs.
        reverse: run from the last time to the first. The outputs still stand in the order of the inputs.

    Returns:
        The state after the last step, and the outputs, [tokens, ...] each.
    """
    if native_loops := current_mode().native_loops:
        return native_loops.scan(step, state, inputs, like, reverse)
    if keras.backend.backend() == "tensorflow":
        return scan_tensorflow(step, state, inputs, like, reverse)
    if keras.backend.backend() == "jax":
        return _scan_jax(step, state, inputs, reverse)
    return _scan_python(step, state, inputs, reverse)


def scan_tensorflow(
    step: Step, state: Tensors, inputs: Tensors, like: Tensors, reverse: bool, steps: Tensor | None = None
) -> tuple[Tensors, Tensors]:
    """Run `scan` as a `tf.while_loop`, over the first `steps` times if that is given.

    `keras.ops.scan` would tie the outputs to the state's shape, and copy the inputs.
    """
    import tensorflow as tf

    tokens = keras.ops.shape(inputs[0])[0]
    steps = tokens if steps is None else steps

    def body(done: Tensor, state: Tensors, arrays: Tensors) -> tuple[Tensor, Tensors, Tensors]:
        time = steps - 1 - done if reverse else done
        next_state, outputs = step(state, [tf.gather(x, time) for x in inputs])
        next_state = [tf.ensure_shape(new, old.shape) for new, old in zip(next_state, state, strict=True)]
        arrays = [array.write(time, x) for array, x in zip(arrays, outputs, strict=True)]
        return done + 1, next_state, arrays

    arrays = [tf.TensorArray(x.dtype, tokens, element_shape=x.shape) for x in like]
    _, state, arrays = tf.while_loop(lambda done, *_: done < steps, body, (0, list(state), arrays))
    if isinstance(tokens, int):
        return state, [array.stack() for array in arrays]
    # After no steps, `stack` would lack the shape.
    return state, [
        tf.raw_ops.TensorListStack(input_handle=array.flow, element_shape=tf.shape(x), element_dtype=x.dtype)
        for array, x in zip(arrays, like, strict=True)
    ]


def _scan_jax(step: Step, state: Tensors, inputs: Tensors, reverse: bool) -> tuple[Tensors, Tensors]:
    import jax

    def step_on_tuples(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        next_state, outputs = step(state, inputs)
        return tuple(next_state), tuple(outputs)  # JAX wants the state back in the type that it gave

    return jax.lax.scan(step_on_tuples, tuple(state), tuple(inputs), reverse=reverse)


def _scan_python(step: Step, state: Tensors, inputs: Tensors, reverse: bool) -> tuple[Tensors, Tensors]:
    inputs_by_time = list(zip(*inputs, strict=True))
    outputs_by_time = []
    for now in reversed(inputs_by_time) if reverse else inputs_by_time:
        state, outputs = step(state, now)
        outputs_by_time.append(outputs)
    if reverse:
        outputs_by_time.reverse()
    return state, [keras.ops.stack(series) for series in zip(*outputs_by_time, strict=True)]
