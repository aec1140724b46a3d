"""All that is known of a token as one narrow vector. A wide one would be most of the recurrent layer's work."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kerascrf.scan import Tensor


@keras.saving.register_keras_serializable(package="kerascrf")
class Mixer(keras.layers.Layer):
    """Projects [batch, tokens, features] to [batch, tokens, dim], adds `more`, and scales to a mean square of 1."""

    def __init__(self, dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dim = dim

    def build(self, features_shape: Sequence[int | None]) -> None:
        self.projection = self.add_weight((features_shape[-1], self.dim), "glorot_uniform", name="projection")

    def call(self, features: Tensor, more: Tensor | None = None) -> Tensor:
        mixed = ops.matmul(features, self.projection)
        mixed = mixed if more is None else mixed + more
        return mixed * ops.rsqrt(ops.mean(mixed * mixed, axis=2, keepdims=True) + 1e-5)

    def compute_output_spec(self, features: Tensor, more: Tensor | None = None) -> Tensor:
        return keras.KerasTensor((*features.shape[:2], self.dim), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"dim": self.dim}
