"""Indexing and shifting tensors, in as few operators as possible.

On TensorFlow, Keras' own versions also handle negative indices and signed zeros. That takes more operators, which slow
a loop's body, and some of which ONNX lacks.
"""

import keras
from keras import ops

from kerascrf.crf.scan import Tensor

TENSORFLOW = keras.backend.backend() == "tensorflow"
if TENSORFLOW:
    import tensorflow as tf


def argmax(values: Tensor) -> Tensor:
    """Return the index of the first maximum along the last axis, as int32."""
    return tf.argmax(values, -1, "int32") if TENSORFLOW else ops.argmax(values, -1)


def max_last_axis(values: Tensor) -> Tensor:
    """Return the maximum along the last axis. The batch may be empty, on any backend."""
    if TENSORFLOW:
        return tf.reduce_max(values, -1)
    return values.amax(-1) if keras.backend.backend() == "torch" else values.max(-1)


def take(table: Tensor, ids: Tensor) -> Tensor:
    """Return `table[ids]`, for ids in range."""
    return tf.gather(table, ids) if TENSORFLOW else table[ids]


def grid(rows: Tensor, columns: Tensor) -> Tensor:
    """Number the cells of a table row by row: int32 [rows, columns]."""
    return ops.reshape(ops.arange(rows * columns, dtype="int32"), (rows, columns))


def flat_positions(values: Tensor, ids: Tensor) -> Tensor:
    """Return where `values[a, b, ids[a, b]]` stands among the flattened values, for every a and b."""
    rows, columns, depth = ops.shape(values)
    return grid(rows, columns) * depth + ids


def pick(values: Tensor, ids: Tensor) -> Tensor:
    """Return `values[a, b, ids[a, b]]` for every a and b."""
    return take(ops.reshape(values, (-1,)), flat_positions(values, ids))


def previous(values: Tensor) -> Tensor:
    """Shift [tokens, ...] so that each time holds the values of the time before, and the first holds zeros."""
    return ops.concatenate([ops.zeros_like(values[:1]), values[:-1]])


def following(values: Tensor) -> Tensor:
    """Shift [tokens, ...] so that each time holds the values of the time after, and the last holds zeros."""
    return ops.concatenate([values[1:], ops.zeros_like(values[:1])])


def column(values: Tensor) -> Tensor:
    """Add a last axis of size 1, to broadcast over labels."""
    return ops.expand_dims(values, -1)


def zeros_for_step(values: Tensor) -> Tensor:
    """Return zeros in the shape of values [tokens, ...] at one time."""
    return ops.zeros(ops.shape(values)[1:], values.dtype)


def zeros_for_pairs(values: Tensor) -> Tensor:
    """Return zeros [batch, labels, labels], for values [tokens, batch, labels]."""
    _, batch, labels = ops.shape(values)
    return ops.zeros((batch, labels, labels), values.dtype)
