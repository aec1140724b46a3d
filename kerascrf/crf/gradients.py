"""Functions with a written backward pass, on each backend.

`keras.ops.custom_gradient` takes neither nested arguments nor several outputs on all of them.
"""

from collections.abc import Callable
from typing import Any

import keras

from kerascrf.crf.compiling import compiled, exporting, without_xla
from kerascrf.crf.indexing import TENSORFLOW
from kerascrf.scan import Tensor, Tensors

Forward = Callable[..., tuple[Tensor, Any]]
Backward = Callable[[Any, Tensor], Tensors]


def differentiable(forward: Forward, backward: Backward) -> Callable[..., Tensor]:
    """A compiled function of `(scores, *others)`, differentiable in the tuple of tensors `scores`.

    `forward(scores, *others)` gives the result and whatever `backward(saved, upstream)` needs for the gradients.
    Second derivatives come from automatic differentiation through both.
    """
    bind = _tensorflow if TENSORFLOW else _jax if keras.backend.backend() == "jax" else _torch
    return bind(compiled(forward), compiled(backward))


def _tensorflow(forward: Forward, backward: Backward) -> Callable[..., Tensor]:
    import tensorflow as tf

    def detached(nest: Any) -> Any:
        """Out of a tape's sight, which would otherwise build the gradient of every loop."""
        return tf.nest.map_structure(lambda x: x if x is None else tf.stop_gradient(x), nest)

    def call(scores: Tensors, *others: Any) -> Tensor:
        if exporting():
            return forward(scores, *others)[0]

        @tf.custom_gradient
        def function(*scores: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensors]]:
            result, saved = forward(*detached((scores, *others)))

            @tf.custom_gradient
            def gradients(upstream: Tensor, *scores: Tensor) -> tuple[Tensors, Callable[..., Tensors]]:
                def second_order(*cotangents: Tensor) -> Tensors:
                    with without_xla(), tf.GradientTape() as tape:
                        tape.watch([upstream, *scores])
                        first = list(backward(forward(scores, *others)[1], upstream))
                    return tape.gradient(first, [upstream, *scores], list(cotangents))

                return list(backward(saved, tf.stop_gradient(upstream))), second_order

            return result, lambda upstream: gradients(tf.convert_to_tensor(upstream), *scores)

        return function(*scores)

    return call


def _jax(forward: Forward, backward: Backward) -> Callable[..., Tensor]:
    import jax

    function = jax.custom_vjp(lambda scores, others: forward(scores, *others)[0])
    function.defvjp(
        lambda scores, others: forward(scores, *others),
        lambda saved, upstream: (tuple(backward(saved, upstream)), None),
    )
    return lambda scores, *others: function(tuple(scores), others)


def _torch(forward: Forward, backward: Backward) -> Callable[..., Tensor]:
    import torch

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, others: Any, *scores: Tensor) -> Tensor:
            result, context.saved = forward(scores, *others)
            context.others = others
            context.save_for_backward(*scores)
            return result.clone()

        @staticmethod
        def backward(context: Any, upstream: Tensor) -> Any:
            saved = forward(context.saved_tensors, *context.others)[1] if torch.is_grad_enabled() else context.saved
            return None, *backward(saved, upstream)

    return lambda scores, *others: Function.apply(others, *scores)
