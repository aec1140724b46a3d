"""Compiling the chain's functions and loops with XLA.

On JAX a whole function is compiled, and on PyTorch nothing is. On TensorFlow:

- with static shapes, a whole function is one XLA program;
- with unknown shapes, and eagerly, only the loops are, padded to a few sizes, so that a new length costs no compiling;
- inside a caller's own XLA program, and in a mode without XLA, operators go into the caller's graph as they are. The
  plain graphs of a training run are many, so they call one that is traced once for all shapes.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import keras

from kerascrf._system.private_api import in_xla_function
from kerascrf.crf.indexing import TENSORFLOW
from kerascrf.crf.mode import TRAINING_STEP, Mode, current_mode
from kerascrf.crf.scan import Step, Tensor, Tensors, scan, scan_tensorflow

if TENSORFLOW:
    import tensorflow as tf

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

LARGEST_EXPONENT = 30  # of a power of two in an int32
# A loop skips its spare tokens, so all short rows can share one program. It computes its spare rows.
TOKEN_BUCKETS = [2**n for n in range(6, LARGEST_EXPONENT + 1)]
BATCH_BUCKETS = sorted([2**n for n in range(LARGEST_EXPONENT + 1)] + [3 * 2**n for n in range(4, LARGEST_EXPONENT - 1)])
LARGEST_RANK = 6  # of a tensor that a loop reads or writes
# Fields whose shapes depend on the labels alone. Viterbi chooses its step by them, so an eager call traces each shape.
LABEL_FIELDS = ("transitions", "block_from", "block_to")


def traced_inline() -> bool:
    """Return whether TensorFlow's operators must go into the caller's graph as they are, with no compiling here."""
    return not current_mode().xla or in_xla_function()


def xla_will_compile() -> bool:
    """Return whether XLA will compile the loops that are being traced, here or in the caller's program."""
    if not TENSORFLOW:
        return keras.backend.backend() == "jax"
    return current_mode().xla or in_xla_function()


def without_autograph(cls: Class) -> Class:
    """Exempt a class's methods, and all that they call, from AutoGraph, whose rewriting slows every trace."""
    if TENSORFLOW:
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            setattr(cls, name, tf.autograph.experimental.do_not_convert(method))
    return cls


def compiled(function: Function) -> Function:
    """Compile a function of nested tensors, as the module's docstring says. The caller must not differentiate it."""
    if keras.backend.backend() == "jax":
        import jax

        return cast(Function, jax.jit(function))
    if not TENSORFLOW:
        return function
    as_xla_program = tf.function(function, jit_compile=True, autograph=False)

    @functools.cache
    def graph_for(specs: Any, _mode: Mode) -> Any:
        return tf.function(function, autograph=False).get_concrete_function(*specs)

    def call_for_any_batch(arguments: Any) -> Any:
        specs = [_spec_of_any_batch(path, x) for path, x in keras.tree.flatten_with_path(arguments)]
        return graph_for(keras.tree.pack_sequence_as(arguments, specs), current_mode())(*arguments)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        # Under a strategy, a graph stays on the device of the replica that has traced it.
        if current_mode() == TRAINING_STEP and not (in_xla_function() or tf.distribute.has_strategy()):
            return call_for_any_batch(arguments)
        if traced_inline():
            return function(*arguments)
        if tf.executing_eagerly():
            return call_for_any_batch(arguments)
        if all(x is None or x.shape.is_fully_defined() for x in tf.nest.flatten(arguments)):
            return as_xla_program(*arguments)
        return function(*arguments)

    return cast(Function, call)


def compiled_scan(
    step: Step, state: Tensors, inputs: Tensors, like: Tensors, reverse: bool = False
) -> tuple[Tensors, Tensors]:
    """Run `scan` as an XLA program of its own, where nothing else will compile it.

    The arguments and results are those of `scan`. Each state is [batch, ...] and each input [tokens, batch, ...].
    Either axis is padded if its size is unknown, so `step` must capture no tensor that has a batch axis.
    """
    if 0 in tuple(inputs[0].shape[:2]):
        tokens = keras.ops.shape(inputs[0])[0]
        return state, [keras.ops.zeros((tokens, *keras.ops.shape(x)), x.dtype) for x in like]
    if not TENSORFLOW or traced_inline():
        return scan(step, state, inputs, like, reverse)

    @tf.function(jit_compile=True, autograph=False)
    def run(tokens: Tensor | None, state: Tensors, inputs: Tensors, like: Tensors) -> tuple[Tensors, Tensors]:
        return scan_tensorflow(step, state, inputs, like, reverse, steps=tokens)

    if inputs[0].shape[:2].is_fully_defined():
        return run(None, state, inputs, like)

    known_tokens, known_batch = inputs[0].shape[:2]
    tokens, batch = tf.unstack(tf.shape(inputs[0])[:2])
    spare_tokens = 0 if known_tokens else _spare_in_bucket(tokens, TOKEN_BUCKETS)
    spare_rows = 0 if known_batch else _spare_in_bucket(batch, BATCH_BUCKETS)
    # The padding before and after each axis of [tokens, batch, ...].
    paddings = tf.stack([[0, spare_tokens], [0, spare_rows], *[[0, 0]] * (LARGEST_RANK - 2)])

    def pad_batch(x: Tensor) -> Tensor:
        return tf.ensure_shape(tf.pad(x, paddings[1 : x.shape.rank + 1]), [known_batch, *x.shape[1:]])

    def pad_tokens_and_batch(x: Tensor) -> Tensor:
        return tf.ensure_shape(tf.pad(x, paddings[: x.shape.rank]), [known_tokens, known_batch, *x.shape[2:]])

    padded_state, padded_outputs = run(
        tokens,
        [pad_batch(x) for x in state],
        [pad_tokens_and_batch(x) for x in inputs],
        [pad_batch(x) for x in like],
    )
    last_state = [tf.ensure_shape(x[:batch], first.shape) for x, first in zip(padded_state, state, strict=True)]
    outputs = [
        tf.ensure_shape(x[:tokens, :batch], [known_tokens, *one.shape])
        for x, one in zip(padded_outputs, like, strict=True)
    ]
    return last_state, outputs


def recurrent_scan(
    step: Step, state: Tensors, inputs: Tensors, like: Tensors, reverse: bool
) -> tuple[Tensors, Tensors]:
    """Run a recurrent layer's `scan`, as a `compiled_scan` in a graph whose mode asks for that."""
    is_compiled = TENSORFLOW and current_mode().compiled_recurrences and not tf.executing_eagerly()
    return (compiled_scan if is_compiled else scan)(step, state, inputs, like, reverse)


def _spare_in_bucket(size: Tensor, buckets: list[int]) -> Tensor:
    """Return by how much the smallest bucket that holds `size` exceeds it."""
    return tf.reduce_min(tf.where(buckets >= size, buckets, buckets[-1])) - size


def _spec_of_any_batch(path: tuple[Any, ...], x: Tensor) -> Any:
    """Describe an argument by its rank and dtype. Only those of `LABEL_FIELDS` keep their shape."""
    if x is None:
        return None
    return tf.TensorSpec(x.shape if path[-1] in LABEL_FIELDS else [None] * x.shape.rank, x.dtype)
