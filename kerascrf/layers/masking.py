"""Reading and attaching the mask that Keras carries with a tensor, from outside a layer.

Keras' public interface to masks is a layer's `mask` argument and its `compute_mask`, so each function calls a layer.
"""

import keras

from kerascrf.crf.scan import Tensor, Tensors


class _MaskReader(keras.layers.Layer):
    def call(self, values: Tensor, mask: Tensor | None = None) -> Tensor | None:
        return mask

    def compute_mask(self, values: Tensor, previous_mask: Tensor | None) -> None:
        return None


class _MaskWriter(keras.layers.Layer):
    def call(self, values_and_mask: Tensors) -> Tensor:
        return values_and_mask[0]

    def compute_mask(self, values_and_mask: Tensors, previous_mask: Tensors) -> Tensor:
        return values_and_mask[1]


_READER = _MaskReader(name="read_mask", autocast=False)
_WRITER = _MaskWriter(name="attach_mask", autocast=False)


def read_mask(values: Tensor) -> Tensor | None:
    """Return the mask that Keras carries with a tensor, or None if there is none."""
    return _READER(values) if keras.ops.is_tensor(values) else None


def attach_mask(values: Tensor, mask: Tensor | None) -> Tensor:
    """Return a tensor that has no mask yet with this one attached, so that Keras' metrics skip what it masks."""
    return values if mask is None else _WRITER([values, mask])
