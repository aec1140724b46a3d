"""Compiling the chain's functions and loops with XLA.

On JAX a whole function is compiled, and on PyTorch nothing is. On TensorFlow:

- with static shapes, a whole function is one XLA program;
- with unknown shapes, and eagerly, only the loops are, padded to a few sizes, so that a new length costs no compiling;
- inside a caller's own XLA program, and in a mode without XLA, operators go into the caller's graph as they are.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import keras

from kerascrf._system.private_api import in_xla_function
from kerascrf.crf.indexing import TENSORFLOW
from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Step, Tensor, Tensors, scan, scan_tensorflow

if TENSORFLOW:
    import tensorflow as tf

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

LARGEST_EXPONENT = 30  # of a power of two in an int32
SHORTEST_BUCKET = 64  # tokens; a loop skips the spare ones, so all short rows can share one program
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
    as_graph = tf.function(function, autograph=False)

    @functools.cache
    def graph_for(specs: Any) -> Any:
        return as_graph.get_concrete_function(*specs)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if traced_inline():
            return function(*arguments)
        if tf.executing_eagerly():
            specs = [_spec_of_any_batch(path, x) for path, x in keras.tree.flatten_with_path(arguments)]
            return graph_for(keras.tree.pack_sequence_as(arguments, specs))(*arguments)
        if all(x is None or x.shape.is_fully_defined() for x in tf.nest.flatten(arguments)):
            return as_xla_program(*arguments)
        return function(*arguments)

    return cast(Function, call)


def compiled_scan(
    step: Step, state: Tensors, inputs: Tensors, like: Tensors, reverse: bool = False
) -> tuple[Tensors, Tensors]:
    """Run `scan` as an XLA program of its own, where nothing else will compile it.

    The arguments and results are those of `scan`. Each state is [batch, ...] and each input [tokens, batch, ...].
    Both axes are padded, so `step` must capture no tensor that has a batch axis.
    """
    if 0 in tuple(inputs[0].shape[:2]):
        tokens = keras.ops.shape(inputs[0])[0]
        return state, [keras.ops.zeros((tokens, *keras.ops.shape(x)), x.dtype) for x in like]
    if not TENSORFLOW or traced_inline():
        return scan(step, state, inputs, like, reverse)

    @tf.function(jit_compile=True, autograph=False)
    def run(tokens: Tensor, state: Tensors, inputs: Tensors, like: Tensors) -> tuple[Tensors, Tensors]:
        return scan_tensorflow(step, state, inputs, like, reverse, steps=tokens)

    sizes = tf.shape(inputs[0])[:2]
    tokens, batch = tf.unstack(sizes)
    spare = _round_up_to_bucket(sizes) - sizes
    # The padding before and after each axis of [tokens, batch, ...].
    paddings = tf.concat([tf.stack([[0, 0], spare], 1), [[0, 0]] * (LARGEST_RANK - 2)], 0)

    def pad_batch(x: Tensor) -> Tensor:
        return tf.pad(x, paddings[1 : x.shape.rank + 1])

    def pad_tokens_and_batch(x: Tensor) -> Tensor:
        return tf.pad(x, paddings[: x.shape.rank])

    padded_state, padded_outputs = run(
        tokens,
        [pad_batch(x) for x in state],
        [pad_tokens_and_batch(x) for x in inputs],
        [pad_batch(x) for x in like],
    )
    last_state = [tf.ensure_shape(x[:batch], first.shape) for x, first in zip(padded_state, state, strict=True)]
    outputs = [
        tf.ensure_shape(x[:tokens, :batch], [None, *one.shape]) for x, one in zip(padded_outputs, like, strict=True)
    ]
    return last_state, outputs


def _round_up_to_bucket(sizes: Tensor) -> Tensor:
    """Round the pair (tokens, batch) up to powers of two."""
    buckets = tf.constant([[max(SHORTEST_BUCKET, 2**n), 2**n] for n in range(LARGEST_EXPONENT + 1)])
    return tf.reduce_min(tf.where(buckets >= sizes, buckets, 2**LARGEST_EXPONENT), 0)


def _spec_of_any_batch(path: tuple[Any, ...], x: Tensor) -> Any:
    """Describe an argument by its rank and dtype. Only those of `LABEL_FIELDS` keep their shape."""
    if x is None:
        return None
    return tf.TensorSpec(x.shape if path[-1] in LABEL_FIELDS else [None] * x.shape.rank, x.dtype)
