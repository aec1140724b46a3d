"""Binding an explicit backward pass to its function, on each backend.

The chain does not use `keras.ops.custom_gradient`, which has another calling convention on PyTorch and cannot refuse a
second derivative.
"""

from collections.abc import Callable
from typing import Any

import keras

from kerascrf._system.private_api import tape_is_recording
from kerascrf.crf.compiling import compiled
from kerascrf.crf.indexing import TENSORFLOW
from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Tensor, Tensors

Forward = Callable[..., tuple[Tensor, Any]]
Backward = Callable[[Any, Tensor], Tensors]

NO_SECOND_DERIVATIVE = (
    "the chain has first derivatives only; for the second of the log-partition, differentiate `marginals()`"
)


def differentiable(forward: Forward, backward: Backward) -> Callable[..., Tensor]:
    """Compile a forward and a backward pass into one differentiable function.

    Its second derivative raises, since automatic differentiation through scaled probabilities would be silently wrong.

    Args:
        forward: maps `(scores, *others)` to the result and to whatever the backward pass needs. `scores` is a tuple
            of tensors.
        backward: maps what was saved and the result's gradient to the gradient of each of the scores.

    Returns:
        A function from `(scores, *others)` to the result, differentiable in the scores.
    """
    bind = {"tensorflow": _bind_tensorflow, "jax": _bind_jax}.get(keras.backend.backend(), _bind_torch)
    return bind(compiled(forward), compiled(backward))


def custom_gradient(function: Callable[..., tuple[Tensor, Any]]) -> Callable[..., Tensor]:
    """Apply `keras.ops.custom_gradient`, except in an artifact, where it would make TensorFlow warn at each load."""
    if not inference_only():
        return keras.ops.custom_gradient(function)

    def forward_only(*inputs: Tensor) -> Tensor:
        result, _ = function(*inputs)
        return _refuse_gradient(result)

    return forward_only


def inference_only() -> bool:
    """Return whether TensorFlow is computing for an export, so that no gradient will be asked for."""
    mode = current_mode()
    if not (TENSORFLOW and mode.exporting):
        return False
    # `without_xla()` sets `exporting` too, and a user may train inside it. Only an ONNX export rules that out.
    return mode.native_loops is not None or not tape_is_recording()


def _refuse_gradient(result: Tensor) -> Tensor:
    """Make the gradient of a SavedModel's result raise, since the model holds no backward pass. ONNX has none."""
    import tensorflow as tf

    if current_mode().native_loops:
        return result
    return tf.raw_ops.PreventGradient(input=result, message="exported for inference")


def _bind_tensorflow(forward: Forward, backward: Backward) -> Callable[..., Tensor]:
    import tensorflow as tf

    def detach(nest: Any) -> Any:
        """Hide tensors from any tape, which would otherwise build the gradient of every loop."""
        return tf.nest.map_structure(lambda x: x if x is None else tf.stop_gradient(x), nest)

    def call(scores: Tensors, *others: Any) -> Tensor:
        if inference_only():
            result, _ = forward(scores, *others)
            return _refuse_gradient(result)

        @tf.custom_gradient
        def function(*tensors: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensors]]:
            result, saved = forward(*detach((tensors, *others)))

            def backward_once(upstream: Tensor) -> Tensors:
                upstream = tf.convert_to_tensor(upstream)
                gradients = backward(saved, detach(upstream))
                # Tie the gradients to their inputs, so that an outer tape meets the error instead of finding zeros.
                tied = tf.identity_n([*gradients, upstream, *tensors])[: len(gradients)]
                return [tf.raw_ops.PreventGradient(input=x, message=NO_SECOND_DERIVATIVE) for x in tied]

            return result, backward_once

        return function(*scores)

    return call


def _bind_jax(forward: Forward, backward: Backward) -> Callable[..., Tensor]:
    import jax

    @jax.custom_vjp
    def function(scores: Tensors, others: Any) -> Tensor:
        result, _ = forward(scores, *others)
        return result

    @jax.custom_jvp
    def forward_without_jvp(scores: Tensors, others: Any) -> tuple[Tensor, Any]:
        return forward(scores, *others)

    @forward_without_jvp.defjvp
    def refuse_second_derivative(*_: Any) -> Any:
        raise NotImplementedError(NO_SECOND_DERIVATIVE)

    def gradients(saved: Any, upstream: Tensor) -> tuple[Tensors, None]:
        return tuple(backward(saved, upstream)), None

    function.defvjp(forward_without_jvp, gradients)
    return lambda scores, *others: function(tuple(scores), others)


def _bind_torch(forward: Forward, backward: Backward) -> Callable[..., Tensor]:
    import torch

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, others: Any, *scores: Tensor) -> Tensor:
            result, context.saved = forward(scores, *others)
            return result.clone()

        @staticmethod
        def backward(context: Any, upstream: Tensor) -> Any:
            if torch.is_grad_enabled():  # in a backward pass, only under create_graph=True
                raise NotImplementedError(NO_SECOND_DERIVATIVE)
            return None, *backward(context.saved, upstream)

    return lambda scores, *others: Function.apply(others, *scores)
