"""A token's vector from its characters: a convolution of width 3, the maximum over the token, and a ReLU."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kerascrf.crf.gradients import custom_gradient
from kerascrf.crf.indexing import column, take
from kerascrf.crf.scan import Tensor

SMALL_ALPHABET = 512  # up to here it is cheaper to filter the whole alphabet once, and look the results up


@keras.saving.register_keras_serializable(package="kerascrf")
class Spelling(keras.layers.Layer):
    """All tokens' `characters` end to end, as rows of the embeddings, to [batch, tokens, filters].

    `owners` holds the flat index in `real` [batch, tokens] of each character's token. Unused places hold character 0.
    """

    def __init__(self, rows: int, dim: int, filters: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.embeddings = self.add_weight((rows, dim), "uniform", name="embeddings")
        self.kernel = self.add_weight((3, dim, filters), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((filters,), "zeros", name="bias")
        self.built = True

    def call(self, characters: Tensor, owners: Tensor, real: Tensor) -> Tensor:
        import tensorflow as tf

        around, others = ops.pad(characters, [(1, 1)]), ops.pad(owners, [(1, 1)])
        joined = ops.cast(others[1:] == others[:-1], "int32")
        windows = self._convolve(around[:-2] * joined[:-1], characters, around[2:] * joined[1:])

        @custom_gradient
        def pool(windows: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
            floor = tf.zeros([tf.size(real), windows.shape[1]], windows.dtype)  # the ReLU
            best = tf.tensor_scatter_nd_max(floor, column(owners), tf.stop_gradient(windows))
            # Tied maxima each get the whole gradient. To share it out would cost two more passes.
            return best, lambda d_best: ops.where(windows == take(best, owners), take(d_best, owners), 0)

        return ops.reshape(pool(windows), (*ops.shape(real), windows.shape[1]))

    def _convolve(self, *window: Tensor) -> Tensor:
        """The filters at each window of characters. A window around padding loses every maximum."""
        embeddings, lowest = ops.convert_to_tensor(self.embeddings), -1e4
        if embeddings.shape[0] > SMALL_ALPHABET:
            embedded = ops.concatenate([take(embeddings, rows) for rows in window], axis=-1)
            filtered = embedded @ ops.reshape(self.kernel, (-1, self.kernel.shape[2]))
            return ops.where(column(window[1]) > 0, filtered + self.bias, lowest)
        tables = [embeddings @ kernel for kernel in ops.unstack(self.kernel)]
        tables[1] = ops.where(column(ops.arange(embeddings.shape[0])) > 0, tables[1] + self.bias, lowest)
        left, middle, right = (take(table, rows) for table, rows in zip(tables, window, strict=True))
        return left + middle + right

    def compute_output_spec(self, characters: Tensor, owners: Tensor, real: Tensor) -> Tensor:
        return keras.KerasTensor((*real.shape, self.bias.shape[0]), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        rows, dim = self.embeddings.shape
        return super().get_config() | {"rows": rows, "dim": dim, "filters": self.bias.shape[0]}
