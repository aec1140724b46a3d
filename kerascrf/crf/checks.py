"""Checks on the chain's arguments, whose errors name the argument, what was expected and what came.

They are raised at once where values are known, and at run time in a TensorFlow graph. An XLA program cannot raise:
there a tag that is no label has probability 0.
"""

import keras
import numpy as np
from keras import ops

from kerascrf.crf.compiling import traced_inline
from kerascrf.crf.indexing import TENSORFLOW
from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Tensor

if TENSORFLOW:
    import tensorflow as tf

AXES = ("batch", "tokens", "labels")  # of the emissions
INVALID_SIZE = -2  # `reshape` refuses it, whereas it would infer a size of -1


def check_rank(name: str, value: Tensor, *axes: str) -> Tensor:
    """Return the argument called `name`, provided that it has one axis for each of the names in `axes`."""
    if TENSORFLOW and isinstance(value.shape, tf.TensorShape) and value.shape.rank is None:
        return tf.ensure_shape(value, [None] * len(axes))
    if len(value.shape) != len(axes):
        one_hot = name.startswith("tag") and len(value.shape) == 3 and value.shape[2] != 1
        advice = "; for one-hot labels, take their argmax" if one_hot else ""
        raise ValueError(f"{name}: expected shape [{', '.join(axes)}], but got {list(value.shape)}{advice}")
    return value


def check_shape(name: str, value: Tensor, emissions: Tensor, *axes: str) -> Tensor:
    """Return the argument called `name`, provided that its axes are as long as these `AXES` of the emissions."""
    value = check_rank(name, value, *axes)
    axis_ids = [AXES.index(axis) for axis in axes]
    expected, actual = [emissions.shape[axis] for axis in axis_ids], list(value.shape)
    message = f"{name}: expected shape [{', '.join(axes)}] ="
    for expected_size, size in zip(expected, actual, strict=True):
        if expected_size is not None and size is not None and expected_size != size:
            raise ValueError(f"{message} {expected}, but got {actual}")
    if None not in expected + actual or not TENSORFLOW or not current_mode().xla:
        return value

    # Some sizes are unknown until the graph runs.
    expected_sizes, sizes = tf.gather(tf.shape(emissions), axis_ids), tf.shape(value)
    if traced_inline():  # XLA learns the shapes as it compiles, and its error then shows the operator's name
        shape = tf.where(expected_sizes == sizes, expected_sizes, INVALID_SIZE)
        return tf.reshape(value, shape, name=f"{name}_must_be_{'_by_'.join(axes)}")
    matches = tf.reduce_all(expected_sizes == sizes)
    check = tf.raw_ops.Assert(condition=matches, data=[message, expected_sizes, "but got", sizes])
    if tf.as_dtype(value.dtype).is_floating:  # a tape that opens later would not see through a copy of scores
        return value
    with tf.control_dependencies([check]):  # or an operator that reads the value may fail first, less clearly
        return tf.identity(value)


def check_tags(tags: Tensor, emissions: Tensor, mask: Tensor) -> Tensor:
    """Return tags [batch, tokens] as int32, provided that each one at a real token is the id of a label."""
    tags = check_shape("tags", ops.convert_to_tensor(tags), emissions, "batch", "tokens")
    ids, labels = ops.cast(tags, "int32"), ops.shape(emissions)[2]
    if ids.dtype != tags.dtype:
        survives_cast = ops.equal(ops.cast(ids, tags.dtype), tags)
        ids = ops.where(survives_cast, ids, -1)
    if is_concrete(ids) and is_concrete(mask):
        values = ops.convert_to_numpy(ids)
        out_of_range = ops.convert_to_numpy(mask) & ((values < 0) | (values >= labels))
        if out_of_range.any():
            row, token = np.argwhere(out_of_range)[0]
            tag = ops.convert_to_numpy(tags)[row, token]
            raise ValueError(f"tags: expected ids from 0 to {labels - 1}, but got {tag} at [{row}, {token}]")
    elif TENSORFLOW and not traced_inline():
        real_ids = tf.where(mask, ids, 0)
        lowest, highest = tf.reduce_min(real_ids), tf.reduce_max(real_ids)
        message = ["tags: expected ids from 0 to", labels - 1, "but got some from", lowest, "to", highest]
        tf.raw_ops.Assert(condition=(lowest >= 0) & (highest < labels), data=message)
    return ids


def check_count(name: str, value: int) -> int:
    """Return the argument called `name`, provided that it is a positive integer."""
    if not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name}: expected a positive integer, but got {value!r}")
    return int(value)


def is_concrete(value: Tensor) -> bool:
    """Return whether a tensor has values now, rather than being traced."""
    if TENSORFLOW:
        return tf.executing_eagerly()
    if keras.backend.backend() == "jax":
        import jax

        return not isinstance(value, jax.core.Tracer)
    import torch

    return not (torch.compiler.is_compiling() or value.is_meta)
