"""A token's vector from its characters: a convolution of width 3, the maximum over the token, and a ReLU."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kerascrf.layers.features import lookup
from kerascrf.scan import Tensor

SMALL_ALPHABET = 512  # up to here it is cheaper to filter the whole alphabet once, and look the results up


@keras.saving.register_keras_serializable(package="kerascrf")
class Spelling(keras.layers.Layer):
    """Rows of characters [batch, tokens, chars], padded with 0, to [batch, tokens, filters]."""

    def __init__(self, rows: int, dim: int, filters: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.embeddings = self.add_weight((rows, dim), "uniform", name="embeddings")
        self.kernel = self.add_weight((3, dim, filters), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((filters,), "zeros", name="bias")
        self.built = True

    def call(self, characters: Tensor) -> Tensor:
        around = ops.pad(characters, [(0, 0), (0, 0), (1, 1)])
        windows = self._convolve(around[:, :, :-2], characters, around[:, :, 2:])
        return ops.relu(ops.max(windows, axis=2) + self.bias)

    def stream(self, characters: Tensor, owners: Tensor, tokens: Tensor) -> Tensor:
        """The same as [tokens, filters], with no padding to pay for, from all tokens' characters end to end.

        `owners` numbers the token of each character. Unused places hold character 0.
        """
        import tensorflow as tf

        joined = ops.cast(owners[1:] == owners[:-1], "int32")
        left, right = ops.pad(characters[:-1] * joined, [(1, 0)]), ops.pad(characters[1:] * joined, [(0, 1)])

        @tf.custom_gradient
        def pool(windows: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
            # Tied maxima each get the whole gradient. To share it out would cost two more passes.
            best = tf.math.unsorted_segment_max(tf.stop_gradient(windows), owners, tokens)
            return best, lambda d_best: tf.where(windows == lookup(best, owners), lookup(d_best, owners), 0.0)

        return ops.relu(pool(self._convolve(left, characters, right)) + self.bias)

    def _convolve(self, *window: Tensor) -> Tensor:
        """The filters at each window of characters. A window around padding loses every maximum."""
        if self.embeddings.shape[0] > SMALL_ALPHABET:
            embedded = ops.concatenate([lookup(self.embeddings, rows) for rows in window], axis=-1)
            filtered = embedded @ ops.reshape(self.kernel, (-1, self.kernel.shape[2]))
            return ops.where(window[1][..., None] > 0, filtered, -1e9)
        tables = [ops.matmul(self.embeddings, kernel) for kernel in ops.unstack(self.kernel)]
        tables[1] = ops.where(ops.arange(self.embeddings.shape[0])[:, None] > 0, tables[1], -1e9)
        left, middle, right = (lookup(table, rows) for table, rows in zip(tables, window, strict=True))
        return left + middle + right

    def compute_output_spec(self, characters: Tensor) -> Tensor:
        return keras.KerasTensor((*characters.shape[:2], self.bias.shape[0]), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        rows, dim = self.embeddings.shape
        return super().get_config() | {"rows": rows, "dim": dim, "filters": self.bias.shape[0]}
