"""Making random inputs for a user's model, on which to check its export."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerascrf.crf.mode import EXPORT, use_mode
from kerascrf.export.tracing import Signature

ROWS, TOKENS = 64, 9  # the sizes of the first axis and of the others, where the model leaves them open
PADDED_SHARE = 0.2


def random_inputs(model: keras.Model, serve: Callable[..., Any], signature: Signature) -> dict[str, np.ndarray]:
    """Make a batch for each input: ids from the whole of the table that it indexes, or else numbers of its dtype.

    Args:
        model: the model, whose largest weight bounds the search for each table's size.
        serve: calls the model on one tensor for each input.
        signature: the name, shape and dtype of each input.

    Returns:
        An array for each input, by name.
    """
    rng = np.random.default_rng(0)
    largest_table = max((weight.shape[0] for weight in model.weights if len(weight.shape)), default=0)
    inputs = {}
    for spec in signature:
        shape, dtype = _shape(spec, ROWS), spec.dtype
        count = 2 if dtype.is_bool else _count_ids(partial(_accepts, serve, signature, spec), dtype, largest_table)
        if count:
            values = _ids(count, shape, rng)
        elif dtype.is_floating:
            values = rng.normal(size=shape)
        else:  # such as lengths, or a mask
            values = _ids(TOKENS + 1, shape, rng)
        inputs[spec.name] = values.astype(dtype.as_numpy_dtype)
    return inputs


def _count_ids(accepts: Callable[[int], bool], dtype: tf.DType, largest_table: int) -> int:
    """Find by bisection how many ids an input takes. It is 0 if the input indexes no table."""
    beyond = min(largest_table, int(dtype.max))
    if accepts(beyond):
        # Either every value of a narrow integer type is an id, or the input is no index at all.
        limited_by_dtype = beyond < largest_table and dtype.is_integer
        return beyond + 1 if limited_by_dtype else 0
    return bisect_left(range(beyond), True, lo=1, key=lambda value: not accepts(value))


def _accepts(serve: Callable[..., Any], signature: Signature, probed: tf.TensorSpec, value: int) -> bool:
    """Return whether the model runs with this value in one input. A lookup out of range raises on the CPU alone."""
    inputs = [np.full(_shape(x, 1), value if x is probed else 1, x.dtype.as_numpy_dtype) for x in signature]
    try:
        with use_mode(EXPORT), tf.device("CPU"):
            serve(*map(tf.constant, inputs))
    except tf.errors.InvalidArgumentError:
        return False
    return True


def _ids(count: int, shape: list[int], rng: np.random.Generator) -> np.ndarray:
    """Spread ids evenly from the first to the last, among padding of 0 that never starts a row."""
    real = np.ones(shape, bool)
    if len(shape) > 1 and shape[1] > 1:
        real[:, 1:] = rng.random(real[:, 1:].shape) >= PADDED_SHARE
    lowest = 0 if real.all() else min(1, count - 1)
    ids = np.zeros(shape, np.int64)
    ids[real] = rng.permutation(np.linspace(lowest, count - 1, real.sum()).round())
    return ids


def _shape(spec: tf.TensorSpec, rows: int) -> list[int]:
    """Return the shape of an input, with a size for each axis that the model leaves open."""
    return [size or (TOKENS if axis else rows) for axis, size in enumerate(spec.shape)]
