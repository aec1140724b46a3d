"""The second head of a joint model, which gives a whole sentence or passage its intent."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kerascrf.crf.indexing import argmax, column, max_last_axis
from kerascrf.crf.mode import name_tensor
from kerascrf.crf.scan import Tensor
from kerascrf.inference import cuts
from kerascrf.layers.rows import sum_by_group

MAX_ATTENTION = 4.0  # nats; bounded, so that the weights need no maximum taken off before they are exponentiated
SURENESS_POWER = 8  # a sentence weighs this power of its best intent's probability, so a greeting counts for nothing
MIN_LOG_WEIGHT = -20.0
TINY_WEIGHT = 1e-15  # keeps the mean over nothing finite


@keras.saving.register_keras_serializable(package="kerascrf")
class IntentHead(keras.layers.Layer):
    """Classifies sentences by attention pooling over the recurrent layer's states.

    Each token scores every intent and gets a weight, and a sentence's logits are the weighted mean of those scores. A
    row's are a weighted mean of its sentences'.

    Args:
        intents: the name of each id.

    Call arguments:
        hidden: [sentences, tokens, features].
        token_mask: bool [sentences, tokens].
        rows: int32 [sentences, tokens], the input row of each token, or -1 in the padding.
        lengths: [batch]. Only its size is used.

    Returns:
        A dict of `intent`, int32 [batch], and `intent_confidence`, float32 [batch].
    """

    def __init__(self, intents: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.intents = tuple(intents)

    def build(self, hidden_shape: Sequence[int | None]) -> None:
        count = len(self.intents)
        self.kernel = self.add_weight((hidden_shape[-1], count), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((count,), "zeros", name="bias")
        self.attention = self.add_weight((hidden_shape[-1], 1), "zeros", name="attention")

    def call(self, hidden: Tensor, token_mask: Tensor, rows: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        import tensorflow as tf

        sentence_logits = name_tensor(cuts.INTENT_LOGITS, self.sentence_logits(hidden, token_mask))
        row_of_sentence = name_tensor(cuts.ROWS, rows[:, 0])
        # A stage that begins here has no `lengths`. One more row than the last stands for any empty ones after it.
        logits = self.row_logits(sentence_logits, row_of_sentence, tf.reduce_max(row_of_sentence) + 2)
        outputs = {"intent": argmax(logits), "intent_confidence": max_last_axis(tf.nn.softmax(logits))}
        of_each_row = tf.minimum(tf.range(tf.size(lengths)), tf.shape(logits)[0] - 1)
        named = {name: name_tensor(cuts.INTENT_OUTPUTS[name], values) for name, values in outputs.items()}
        return {name: tf.gather(values, of_each_row) for name, values in named.items()}

    def sentence_logits(self, hidden: Tensor, token_mask: Tensor) -> Tensor:
        """Compute the logits [sentences, intents] of a batch with one sentence a row."""
        import tensorflow as tf

        scores, weights = self._scores_and_weights(self.token_scores(hidden))
        weights *= column(ops.cast(token_mask, "float32"))
        total_weights = tf.maximum(tf.reduce_sum(weights, 1), TINY_WEIGHT)
        return tf.reduce_sum(scores * weights, 1) / total_weights + self.bias.value

    def row_logits(self, sentence_logits: Tensor, rows: Tensor, count: Tensor) -> Tensor:
        """Pool sentences by their `rows`, which are -1 or below `count`, with the surest counting most."""
        import tensorflow as tf

        sureness = max_last_axis(tf.nn.log_softmax(sentence_logits))
        weights = tf.exp(tf.maximum(SURENESS_POWER * sureness, MIN_LOG_WEIGHT))
        return _weighted_means(sentence_logits, column(weights), rows, count)

    def token_scores(self, hidden: Tensor) -> Tensor:
        """Project each token's state to its score for each intent, and its attention: [..., intents + 1]."""
        return hidden @ ops.concatenate([self.kernel.value, self.attention.value], axis=1)

    def logits(self, token_scores: Tensor, groups: Tensor, count: Tensor) -> Tensor:
        """Pool `token_scores` [..., intents + 1] by `groups` [...], which are -1 or below `count`: [count, intents]."""
        import tensorflow as tf

        scores, weights = self._scores_and_weights(tf.reshape(token_scores, [-1, len(self.intents) + 1]))
        return _weighted_means(scores, weights, tf.reshape(groups, [-1]), count) + self.bias.value

    def _scores_and_weights(self, token_scores: Tensor) -> tuple[Tensor, Tensor]:
        """Split `token_scores` into the scores [..., intents] and the weights of the attention, [..., 1]."""
        import tensorflow as tf

        scores, attention = tf.split(token_scores, [len(self.intents), 1], -1)
        return scores, tf.exp(MAX_ATTENTION * tf.tanh(attention))

    def loss(self, logits: Tensor, intents: Tensor) -> Tensor:
        """Compute the cross-entropy of each row of `logits` with its id in `intents`, or 0 where that is -1."""
        import tensorflow as tf

        return -tf.reduce_sum(tf.one_hot(intents, len(self.intents)) * tf.nn.log_softmax(logits), 1)

    def compute_output_spec(
        self, hidden: Tensor, token_mask: Tensor, rows: Tensor, lengths: Tensor
    ) -> dict[str, Tensor]:
        dtypes = {"intent": "int32", "intent_confidence": "float32"}
        return {name: keras.KerasTensor(lengths.shape, dtype) for name, dtype in dtypes.items()}

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"intents": list(self.intents)}


def _weighted_means(values: Tensor, weights: Tensor, groups: Tensor, count: Tensor) -> Tensor:
    """Average `values` [items, width] with `weights` [items, 1] by group, leaving out group -1: [count, width]."""
    import tensorflow as tf

    weights *= column(ops.cast(groups >= 0, "float32"))
    sums = sum_by_group(tf.concat([values * weights, weights], 1), tf.maximum(groups, 0), count)
    weighted_values, total_weights = tf.split(sums, [values.shape[1], 1], 1)
    return weighted_values / tf.maximum(total_weights, TINY_WEIGHT)
