"""Tracing a model into a graph that runs anywhere."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import tensorflow as tf

from kerascrf.crf import without_xla
from kerascrf.layers.recurrent import allow_cudnn
from kerascrf.scan import Tensor

Signature = Sequence[tf.TensorSpec]


def trace(serve: Callable[..., dict[str, Tensor]], signature: Signature) -> Any:
    """`serve` as a concrete function, with nothing of XLA or cuDNN in it."""
    function = tf.function(lambda *inputs: serve(*inputs), input_signature=signature, autograph=False)
    with without_xla(), overriding(allow_cudnn, False):
        return function.get_concrete_function()


@contextmanager
def overriding(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
