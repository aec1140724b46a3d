"""What gets compiled, and when. On TensorFlow:

- with static shapes, a whole function is one XLA program;
- with unknown shapes, and eagerly, only the loops are, padded to a few sizes, so that a new length costs no compiling;
- inside a caller's own XLA program, and in a mode without XLA, functions are traced in place.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import keras

from kerascrf.crf.indexing import TENSORFLOW
from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Step, Tensor, Tensors, scan, scan_tensorflow

if TENSORFLOW:
    import tensorflow as tf

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)


def in_place() -> bool:
    """Whether TensorFlow's operators must go into the caller's graph as they are."""
    return not current_mode().xla or tf.__internal__.get_enclosing_xla_context() is not None


def fusing() -> bool:
    """Whether XLA will compile the loops that are being traced."""
    return keras.backend.backend() != "torch" and current_mode().xla


def without_autograph(cls: Class) -> Class:
    """Spare a class's methods, and all that they call, the time that `tf.function` takes to rewrite their source."""
    if TENSORFLOW:
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            setattr(cls, name, tf.autograph.experimental.do_not_convert(method))
    return cls


def compiled(function: Function) -> Function:
    """Compile a function of nested tensors, which the caller does not differentiate."""
    if keras.backend.backend() == "jax":
        import jax

        return cast(Function, jax.jit(function))
    if not TENSORFLOW:
        return function
    whole = tf.function(function, jit_compile=True, autograph=False)
    graph = tf.function(function, autograph=False)

    @functools.cache
    def for_any_shape(kinds: Any) -> Any:
        return graph.get_concrete_function(*kinds)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if in_place():
            return function(*arguments)
        if tf.executing_eagerly():
            return for_any_shape(tf.nest.map_structure(_any_shape, arguments))(*arguments)
        if all(x is None or x.shape.is_fully_defined() for x in tf.nest.flatten(arguments)):
            return whole(*arguments)
        return function(*arguments)

    return cast(Function, call)


def loop(step: Step, state: Tensors, inputs: Tensors, like: Tensors, reverse: bool = False) -> tuple[Tensors, Tensors]:
    """`scan`, compiled. States are [batch, ...] and inputs [tokens, batch, ...]; `step` captures nothing by batch."""
    if 0 in tuple(inputs[0].shape[:2]):
        tokens = keras.ops.shape(inputs[0])[0]
        return state, [keras.ops.zeros((tokens, *keras.ops.shape(x)), x.dtype) for x in like]
    if not TENSORFLOW or in_place():
        return scan(step, state, inputs, like, reverse)

    @tf.function(jit_compile=True, autograph=False)
    def run(steps: Tensor, state: Tensors, inputs: Tensors, like: Tensors) -> tuple[Tensors, Tensors]:
        return scan_tensorflow(step, state, inputs, like, reverse, steps)

    size = tf.shape(inputs[0])[:2]
    steps, batch = tf.unstack(size)
    spare = _bucket(size) - size
    rest = [[0, 0]] * 4
    widths = tf.concat([tf.stack([[0, 0], spare], 1), rest], 0)
    state_after, outputs = run(
        steps,
        [tf.pad(x, widths[1 : x.shape.rank + 1]) for x in state],
        [tf.pad(x, widths[: x.shape.rank]) for x in inputs],
        [tf.pad(x, widths[1 : x.shape.rank + 1]) for x in like],
    )
    return (
        [tf.ensure_shape(x[:batch], old.shape) for x, old in zip(state_after, state, strict=True)],
        [tf.ensure_shape(x[:steps, :batch], [None, *one.shape]) for x, one in zip(outputs, like, strict=True)],
    )


def _bucket(size: Tensor) -> Tensor:
    """Tokens and batch, rounded up to powers of two. The loop skips the spare tokens, so they start at 64."""
    sizes = tf.constant([[max(64, 2**n), 2**n] for n in range(31)])
    return tf.reduce_min(tf.where(sizes >= size, sizes, 2**30), 0)


def _any_shape(x: Tensor) -> Any:
    return None if x is None else tf.TensorSpec([None] * x.shape.rank, x.dtype)
