"""Tracing a model into a graph that runs anywhere."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import tensorflow as tf

from kerascrf.crf.mode import EXPORT, NativeLoops, use_mode
from kerascrf.crf.scan import Tensor

Signature = Sequence[tf.TensorSpec]


def trace(
    serve: Callable[..., dict[str, Tensor]], signature: Signature, native_loops: NativeLoops | None = None
) -> Any:
    """Trace a function for export, with nothing of XLA or cuDNN in its graph.

    Args:
        serve: maps the input tensors to the outputs by name.
        signature: the name, shape and dtype of each input.
        native_loops: an exporter that takes over every loop, if any.

    Returns:
        The concrete function.
    """
    function = tf.function(lambda *inputs: serve(*inputs), input_signature=signature, autograph=False)
    with use_mode(replace(EXPORT, native_loops=native_loops)):
        return function.get_concrete_function()
