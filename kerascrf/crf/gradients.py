"""Functions with a written backward pass, on each backend.

`keras.ops.custom_gradient` has another calling convention on PyTorch, and no say over second derivatives.
"""

from collections.abc import Callable
from typing import Any

import keras

from kerascrf.crf.compiling import compiled
from kerascrf.crf.indexing import TENSORFLOW
from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Tensor, Tensors

Forward = Callable[..., tuple[Tensor, Any]]
Backward = Callable[[Any, Tensor], Tensors]

ONCE = "the chain has first derivatives only; for the second of the log-partition, differentiate `marginals()`"


def differentiable(forward: Forward, backward: Backward) -> Callable[..., Tensor]:
    """A compiled function of `(scores, *others)`, differentiable in the tuple of tensors `scores`.

    `forward(scores, *others)` gives the result and whatever `backward(saved, upstream)` needs for the gradients.
    A second derivative raises: automatic differentiation through scaled probabilities would be wrong in silence.
    """
    bind = _tensorflow if TENSORFLOW else _jax if keras.backend.backend() == "jax" else _torch
    return bind(compiled(forward), compiled(backward))


def custom_gradient(function: Callable[..., tuple[Tensor, Any]]) -> Callable[..., Tensor]:
    """Keras' own, but that it leaves no trace in an artifact, where it would make TensorFlow warn at each load."""
    if TENSORFLOW and _for_an_artifact():
        return lambda *inputs: _final(function(*inputs)[0])
    return keras.ops.custom_gradient(function)


def _for_an_artifact() -> bool:
    from tensorflow.python.eager.record import could_possibly_record

    mode = current_mode()
    return bool(mode.native_loops) or (mode.exporting and not could_possibly_record())


def _final(result: Tensor) -> Tensor:
    """A SavedModel would store the backward pass too, so it gets none, and says so to whoever asks."""
    import tensorflow as tf

    if current_mode().native_loops:
        return result
    return tf.raw_ops.PreventGradient(input=result, message="exported for inference")


def _tensorflow(forward: Forward, backward: Backward) -> Callable[..., Tensor]:
    import tensorflow as tf

    def detached(nest: Any) -> Any:
        """Out of a tape's sight, which would otherwise build the gradient of every loop."""
        return tf.nest.map_structure(lambda x: x if x is None else tf.stop_gradient(x), nest)

    def call(scores: Tensors, *others: Any) -> Tensor:
        if _for_an_artifact():
            return _final(forward(scores, *others)[0])

        @tf.custom_gradient
        def function(*scores: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensors]]:
            result, saved = forward(*detached((scores, *others)))

            def gradients(upstream: Tensor) -> Tensors:
                upstream = tf.convert_to_tensor(upstream)
                found = backward(saved, detached(upstream))
                watched = tf.identity_n([*found, upstream, *scores])[: len(found)]
                return [tf.raw_ops.PreventGradient(input=x, message=ONCE) for x in watched]

            return result, gradients

        return function(*scores)

    return call


def _jax(forward: Forward, backward: Backward) -> Callable[..., Tensor]:
    import jax

    def refuse(*_: Any) -> Any:
        raise NotImplementedError(ONCE)

    once = jax.custom_jvp(lambda scores, others: forward(scores, *others))
    once.defjvp(refuse)
    function = jax.custom_vjp(lambda scores, others: forward(scores, *others)[0])
    function.defvjp(once, lambda saved, upstream: (tuple(backward(saved, upstream)), None))
    return lambda scores, *others: function(tuple(scores), others)


def _torch(forward: Forward, backward: Backward) -> Callable[..., Tensor]:
    import torch

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, others: Any, *scores: Tensor) -> Tensor:
            result, context.saved = forward(scores, *others)
            return result.clone()

        @staticmethod
        def backward(context: Any, upstream: Tensor) -> Any:
            if torch.is_grad_enabled():
                raise NotImplementedError(ONCE)
            return None, *backward(context.saved, upstream)

    return lambda scores, *others: Function.apply(others, *scores)
