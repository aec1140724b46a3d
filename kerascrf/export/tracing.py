"""Tracing a model into a graph that runs anywhere."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from kerascrf._system.overriding import overriding
from kerascrf.crf import without_xla
from kerascrf.crf.scan import Tensor
from kerascrf.layers.recurrent import allow_cudnn

Signature = Sequence[tf.TensorSpec]


def trace(serve: Callable[..., dict[str, Tensor]], signature: Signature) -> Any:
    """`serve` as a concrete function, with nothing of XLA or cuDNN in it."""
    function = tf.function(lambda *inputs: serve(*inputs), input_signature=signature, autograph=False)
    with without_xla(), overriding(allow_cudnn, False):
        return function.get_concrete_function()
