"""Errors that name the argument, what was expected and what came.

They are raised at once where values are known, and at run time in a TensorFlow graph. An XLA program cannot raise:
there a tag that is no label has probability 0.
"""

import keras
import numpy as np
from keras import ops

from kerascrf.crf.compiling import in_place
from kerascrf.crf.indexing import TENSORFLOW
from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Tensor

if TENSORFLOW:
    import tensorflow as tf

AXES = ("batch", "tokens", "labels")


def rank(name: str, value: Tensor, *axes: str) -> Tensor:
    if TENSORFLOW and isinstance(value.shape, tf.TensorShape) and value.shape.rank is None:
        return tf.ensure_shape(value, [None] * len(axes))
    if len(value.shape) != len(axes):
        one_hot = name.startswith("tag") and len(value.shape) == 3 and value.shape[2] != 1
        advice = "; for one-hot labels, take their argmax" if one_hot else ""
        raise ValueError(f"{name}: expected shape [{', '.join(axes)}], but got {list(value.shape)}{advice}")
    return value


def shape(name: str, value: Tensor, emissions: Tensor, *axes: str) -> Tensor:
    """The value, provided that its axes are as long as these axes of the emissions."""
    value, places = rank(name, value, *axes), [AXES.index(axis) for axis in axes]
    wanted, given = [emissions.shape[place] for place in places], list(value.shape)
    expected = f"{name}: expected shape [{', '.join(axes)}] ="
    if any(a is not None and b is not None and a != b for a, b in zip(wanted, given, strict=True)):
        raise ValueError(f"{expected} {wanted}, but got {given}")
    if None not in wanted + given or not TENSORFLOW or not current_mode().xla:
        return value
    sizes, actual = tf.gather(tf.shape(emissions), places), tf.shape(value)
    if in_place():  # XLA learns the shapes as it compiles, and then refuses the negative size
        return tf.reshape(value, tf.where(sizes == actual, sizes, -2), name=f"{name}_must_be_{'_by_'.join(axes)}")
    check = tf.raw_ops.Assert(condition=tf.reduce_all(sizes == actual), data=[expected, sizes, "but got", actual])
    if tf.as_dtype(value.dtype).is_floating:  # a copy of scores would be out of sight of a tape that opens later
        return value
    with tf.control_dependencies([check]):  # or an operator that reads the value may fail first, less clearly
        return tf.identity(value)


def tags(given: Tensor, emissions: Tensor, mask: Tensor) -> Tensor:
    """The tags as int32, provided that each one outside the mask's padding is the id of a label."""
    given = shape("tags", ops.convert_to_tensor(given), emissions, "batch", "tokens")
    ids, labels = ops.cast(given, "int32"), ops.shape(emissions)[2]
    if ids.dtype != given.dtype:
        ids = ops.where(ops.equal(ops.cast(ids, given.dtype), given), ids, -1)
    if concrete(ids) and concrete(mask):
        values = ops.convert_to_numpy(ids)
        for row, token in np.argwhere(ops.convert_to_numpy(mask) & ((values < 0) | (values >= labels)))[:1]:
            found = ops.convert_to_numpy(given)[row, token]
            raise ValueError(f"tags: expected ids from 0 to {labels - 1}, but got {found} at [{row}, {token}]")
    elif TENSORFLOW and not in_place():
        real = tf.where(mask, ids, 0)
        least, most = tf.reduce_min(real), tf.reduce_max(real)
        message = ["tags: expected ids from 0 to", labels - 1, "but got some from", least, "to", most]
        tf.raw_ops.Assert(condition=(least >= 0) & (most < labels), data=message)
    return ids


def count(name: str, value: int) -> int:
    if not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name}: expected a positive integer, but got {value!r}")
    return int(value)


def concrete(value: Tensor) -> bool:
    """Whether the tensor has values now, rather than being traced."""
    if TENSORFLOW:
        return tf.executing_eagerly()
    if keras.backend.backend() == "jax":
        import jax

        return not isinstance(value, jax.core.Tracer)
    import torch

    return not (torch.compiler.is_compiling() or value.is_meta)
