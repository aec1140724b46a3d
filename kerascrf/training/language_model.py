"""An auxiliary language model: each recurrent direction predicts the vector of the token that it reads next.

Labels are few, and this loss learns from every token. It predicts a pretrained vector and not a word, so it needs no
softmax over a vocabulary. Only checkpoints hold its weights.
"""

import keras
import tensorflow as tf

from kerascrf.crf.scan import Tensor

MIN_SQUARED_NORM = 1e-4  # of a vector that is normalised; a word without a pretrained vector has 0, and teaches nothing


class LanguageModel:
    """Holds a projection for each direction, from its state to a neighbour's vector. Make it in the strategy's scope.

    Args:
        directions: 1 or 2.
        units: of each direction.
        dim: the width of a projected pretrained vector.
    """

    def __init__(self, directions: int, units: int, dim: int) -> None:
        self._units = units
        self.weights = [
            keras.Variable(keras.initializers.GlorotUniform(), (units, dim), name="language_model")
            for _ in range(directions)
        ]

    def loss(self, hidden: Tensor, vectors: Tensor, mask: Tensor, starts: Tensor) -> Tensor:
        """Sum the cosine distances between the predictions and the neighbours' vectors, within each sentence.

        Args:
            hidden: [rows, width, features], which start with the forward direction's units, and then any backward ones.
            vectors: [rows, width, dim], the targets. They get no gradient.
            mask: bool [rows, width].
            starts: bool [rows, width], where a sentence starts.
        """
        targets = _unit_length(tf.stop_gradient(vectors))
        is_pair = tf.cast(mask & ~starts, tf.float32)[:, 1:]  # a token and the one before it
        earlier, later = slice(None, -1), slice(1, None)
        # For each direction, the tokens that it has read and those that it reads next.
        readings = [(earlier, later), (later, earlier)]

        distances = []
        for direction, (kernel, (read, upcoming)) in enumerate(zip(self.weights, readings, strict=False)):
            states = hidden[:, read, direction * self._units : (direction + 1) * self._units]
            predictions = _unit_length(states @ kernel.value)
            distances.append(1 - tf.reduce_sum(predictions * targets[:, upcoming], 2))
        return tf.reduce_sum(is_pair * tf.add_n(distances))


def _unit_length(vectors: Tensor) -> Tensor:
    return tf.math.l2_normalize(vectors, 2, MIN_SQUARED_NORM)
