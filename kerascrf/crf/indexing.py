"""Indexing in as few operators as it needs.

On TensorFlow, Keras' own versions also mend negative indices and zeros, in operators that fill a loop's body and
that ONNX partly lacks.
"""

import keras
from keras import ops

from kerascrf.crf.scan import Tensor

TENSORFLOW = keras.backend.backend() == "tensorflow"
if TENSORFLOW:
    import tensorflow as tf


def argmax(values: Tensor) -> Tensor:
    """The first place of the maximum along the last axis."""
    return tf.argmax(values, -1, "int32") if TENSORFLOW else ops.argmax(values, -1)


def peak(values: Tensor) -> Tensor:
    """The maximum along the last axis, of an empty batch too."""
    if TENSORFLOW:
        return tf.reduce_max(values, -1)
    return values.amax(-1) if keras.backend.backend() == "torch" else values.max(-1)


def take(table: Tensor, ids: Tensor) -> Tensor:
    """`table[ids]`, for ids in range."""
    return tf.gather(table, ids) if TENSORFLOW else table[ids]


def grid(rows: Tensor, columns: Tensor) -> Tensor:
    """[rows, columns]: the number of each cell, row by row."""
    return ops.reshape(ops.arange(rows * columns, dtype="int32"), (rows, columns))


def pick(values: Tensor, ids: Tensor) -> Tensor:
    """`values[a, b, ids[a, b]]` for every a and b."""
    rows, columns, depth = ops.shape(values)
    return take(ops.reshape(values, (-1,)), grid(rows, columns) * depth + ids)


def previous(values: Tensor) -> Tensor:
    """At each time, the values of the time before; zeros at the first."""
    return ops.concatenate([ops.zeros_like(values[:1]), values[:-1]])


def following(values: Tensor) -> Tensor:
    """At each time, the values of the time after; zeros at the last."""
    return ops.concatenate([values[1:], ops.zeros_like(values[:1])])


def column(values: Tensor) -> Tensor:
    """With a last axis of one, to broadcast over labels."""
    return ops.expand_dims(values, -1)


def blank_like(values: Tensor) -> Tensor:
    """Zeros in the shape of the values at one time."""
    return ops.zeros(ops.shape(values)[1:], values.dtype)


def blank_table(values: Tensor) -> Tensor:
    """Zeros [batch, labels, labels], for values [tokens, batch, labels]."""
    _, batch, labels = ops.shape(values)
    return ops.zeros((batch, labels, labels), values.dtype)
