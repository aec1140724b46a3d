"""The character CNN, which gives a token a vector from its characters."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kerascrf.crf.gradients import custom_gradient
from kerascrf.crf.indexing import column, take
from kerascrf.crf.scan import Tensor

WINDOW = 3  # characters
SMALL_ALPHABET = 512  # up to here it is cheaper to filter the whole alphabet once, and look the results up
PADDING_RESPONSE = -1e4  # a window around padding must lose every maximum


@keras.saving.register_keras_serializable(package="kerascrf")
class CharCNN(keras.layers.Layer):
    """A convolution of width 3 over each token's characters, followed by max pooling and a ReLU.

    The characters of all tokens stand end to end in one stream, so short tokens are not padded.

    Args:
        rows: the number of character embeddings. Row 0 is padding.
        dim: the width of a character's embedding.
        filters: the width of the output.

    Call arguments:
        characters: int32 [characters], each one's embedding row; 0 in unused places.
        owners: int32 [characters], the index of each one's token in the flattened [batch, tokens].
        token_mask: bool [batch, tokens]. Only its shape is used.

    Returns:
        [batch, tokens, filters].
    """

    def __init__(self, rows: int, dim: int, filters: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.embeddings = self.add_weight((rows, dim), "uniform", name="embeddings")
        self.kernel = self.add_weight((WINDOW, dim, filters), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((filters,), "zeros", name="bias")
        self.built = True

    def call(self, characters: Tensor, owners: Tensor, token_mask: Tensor) -> Tensor:
        import tensorflow as tf

        padded_characters, padded_owners = ops.pad(characters, [(1, 1)]), ops.pad(owners, [(1, 1)])
        same_token = ops.cast(padded_owners[1:] == padded_owners[:-1], "int32")
        before = padded_characters[:-2] * same_token[:-1]
        after = padded_characters[2:] * same_token[1:]
        responses = self._convolve(before, characters, after)  # [characters, filters]

        @custom_gradient
        def max_pool(responses: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
            floor = tf.zeros([tf.size(token_mask), responses.shape[1]], responses.dtype)  # the ReLU
            maxima = tf.tensor_scatter_nd_max(floor, column(owners), tf.stop_gradient(responses))

            def gradient(d_maxima: Tensor) -> Tensor:
                # Tied maxima each get the whole gradient. To share it out would cost two more passes.
                return ops.where(responses == take(maxima, owners), take(d_maxima, owners), 0)

            return maxima, gradient

        return ops.reshape(max_pool(responses), (*ops.shape(token_mask), responses.shape[1]))

    def _convolve(self, *window: Tensor) -> Tensor:
        """Apply the filters to windows, given as the rows of their left, middle and right characters."""
        embeddings = ops.convert_to_tensor(self.embeddings)
        if embeddings.shape[0] > SMALL_ALPHABET:
            embedded = ops.concatenate([take(embeddings, rows) for rows in window], axis=-1)
            filtered = embedded @ ops.reshape(self.kernel, (-1, self.kernel.shape[2]))
            return ops.where(column(window[1]) > 0, filtered + self.bias, PADDING_RESPONSE)
        tables = [embeddings @ kernel for kernel in ops.unstack(self.kernel)]
        is_character = column(ops.arange(embeddings.shape[0])) > 0
        tables[1] = ops.where(is_character, tables[1] + self.bias, PADDING_RESPONSE)
        left, middle, right = (take(table, rows) for table, rows in zip(tables, window, strict=True))
        return left + middle + right

    def compute_output_spec(self, characters: Tensor, owners: Tensor, token_mask: Tensor) -> Tensor:
        return keras.KerasTensor((*token_mask.shape, self.bias.shape[0]), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        rows, dim = self.embeddings.shape
        return super().get_config() | {"rows": rows, "dim": dim, "filters": self.bias.shape[0]}


@keras.saving.register_keras_serializable(package="kerascrf")
class Spelling(CharCNN):
    """Loads the `CharCNN` of a model that kerascrf 0.1 saved. Keras files a layer's weights by its class's name."""
