"""The tagger as one Keras model: features, recurrent layers and a CRF, with the CRF's loss."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import keras
from keras import ops

from kerascrf.crf.indexing import column
from kerascrf.crf.scan import Tensor
from kerascrf.layers.fit_checks import refuse_class_weight

# Drops values of a tensor. The number names the site in the network, and each site has a random stream of its own.
Dropout = Callable[[Tensor, int], Tensor]
CHAR_CNN_SITE = 0  # the features' sites count down from it, and the recurrent layers' count up


def no_dropout(values: Tensor, site: int) -> Tensor:
    """Return the values unchanged. It is the `Dropout` of every pass outside a training step."""
    return values


@keras.saving.register_keras_serializable(package="kerascrf")
class LengthMask(keras.layers.Layer):
    """Marks which of `tokens` [batch, tokens, chars] lie within `lengths` [batch]: bool [batch, tokens]."""

    def call(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        return _within_lengths(tokens, lengths)

    def compute_output_spec(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        return keras.KerasTensor(tokens.shape[:2], "bool")


@keras.saving.register_keras_serializable(package="kerascrf")
class TaggerModel(keras.Model):
    """The functional model that a run trains, saves as model.keras, and exports. It needs the TensorFlow backend.

    Its inputs are `tokens`, int32 [batch, tokens, chars] of code points, and `lengths`, int32 [batch]. Calling it, or
    `predict`, gives the artifacts' `tags`, `confidence` and `span_confidence`, each [batch, tokens].

    `compile` takes no loss. The targets of `fit` and `evaluate` are ids into `labels`, [batch, tokens], and may hold
    anything beyond `lengths`. The loss is the mean of `CRF.loss` over the sentences. Metrics see the Viterbi tags,
    one-hot and masked.
    """

    def __init__(self, inputs: Any, outputs: Any, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(inputs, outputs, name=name, **kwargs)
        self.supports_jit = False  # the number of characters depends on the inputs' values, which XLA cannot compile

    @classmethod
    def from_layers(
        cls,
        *,
        keys: keras.Layer,
        lookup: keras.Layer,
        embedding: keras.Layer,
        char_cnn: keras.Layer | None,
        word_vectors: keras.Layer | None,
        recurrent_layers: Sequence[keras.Layer],
        head: keras.Layer,
    ) -> Self:
        """Connect the layers into a tagger. Each must have the name by which the properties below look for it."""
        tokens = keras.Input((None, None), dtype="int32", name="tokens")
        lengths = keras.Input((), dtype="int32", name="lengths")
        mask = LengthMask(name="mask")(tokens, lengths)
        feature_keys, characters, owners = keys(tokens, mask)
        embedded = embedding(lookup(feature_keys))
        char_features = char_cnn(characters, owners, mask) if char_cnn else None
        pretrained = word_vectors(feature_keys, mask) if word_vectors else None
        hidden = encode(recurrent_layers, embedded, char_features, pretrained, mask)
        return cls({"tokens": tokens, "lengths": lengths}, head(hidden, mask=mask), name="tagger")

    @property
    def embedding(self) -> keras.Layer:
        """The `Embedding` that holds a row for each known word, shape, affix and bigram."""
        return self.get_layer("embedding")

    @property
    def char_cnn(self) -> keras.Layer | None:
        """The `CharCNN`, if there is one."""
        return next((layer for layer in self.layers if layer.name == "spelling"), None)

    @property
    def word_vectors(self) -> keras.Layer | None:
        """The pretrained `WordVectors`, if there are any."""
        return next((layer for layer in self.layers if layer.name == "vectors"), None)

    @property
    def recurrent_layers(self) -> list[keras.Layer]:
        """The recurrent layers, from the input upwards."""
        return [layer for layer in self.layers if layer.name.startswith("recurrent_")]

    @property
    def head(self) -> keras.Layer:
        """The `TaggerHead`, which is the CRF."""
        return self.get_layer("crf")

    @property
    def labels(self) -> list[str]:
        """The label of each id, in the targets and in the output `tags`."""
        return self.head.tagset.labels

    def emissions(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Run the network up to the CRF's scores.

        Args:
            inputs: `tokens` and `lengths`, as the model takes them.

        Returns:
            The emissions [batch, tokens, states], and the mask, bool [batch, tokens].
        """
        encoder = keras.Model(self.input, self.head.input)
        hidden, mask = encoder(inputs)
        return self.head.emissions(hidden, mask), mask

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        """Compute the mean negative log-likelihood of the label ids `y`, with one `sample_weight` for each sentence.

        `y_pred` is not used: it holds decoded tags, and the loss needs the emissions.
        """
        import tensorflow as tf

        if self.compiled and self.loss is not None:
            raise ValueError(f"loss: expected none, since the tagger has the CRF's own, but got {self.loss!r}")
        emissions, mask = self.emissions(x)
        losses = self.head.loss(emissions, self.head.states_of(y, mask), mask)
        if sample_weight is not None:
            if tuple(sample_weight.shape[1:]) not in ((), (1,)):
                shape = tuple(sample_weight.shape)
                raise ValueError(f"sample_weight: expected one for each sentence, [batch], but got shape {shape}")
            sample_weight = ops.reshape(sample_weight, (-1,))
            losses = ops.where(ops.equal(sample_weight, 0), 0, losses)  # even an infinite loss is dropped
        is_illegal = ops.isinf(losses)
        message = (
            "tags: the labels of a sentence break the scheme or `forbid`, as I-PER after O does in BIO, so its loss "
            "is infinite. Mend them, or give the sentence a sample_weight of 0. Its row in the batch:"
        )
        with tf.control_dependencies([tf.debugging.Assert(~ops.any(is_illegal), [message, ops.argmax(is_illegal)])]):
            return tf.nn.compute_average_loss(losses, sample_weight)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Tensor]:
        """Update the compiled metrics with the Viterbi tags of the real tokens, and return all results."""
        mask = _within_lengths(x["tokens"], ops.cast(x["lengths"], "int32"))
        one_hot = ops.one_hot(y_pred["tags"], len(self.labels)) * column(ops.cast(mask, "float32"))
        masked = keras.layers.Masking()(one_hot)  # the public way to attach a mask
        token_weight = None if sample_weight is None else ops.reshape(sample_weight, (-1, 1))
        return super().compute_metrics(x, y, masked, token_weight)

    def fit(self, *args: Any, class_weight: Any = None, **kwargs: Any) -> keras.callbacks.History:
        """Train as Keras does, but raise for `class_weight`, which has no meaning for a sentence's loss."""
        refuse_class_weight(class_weight)
        return super().fit(*args, **kwargs)


def encode(
    recurrent_layers: Sequence[keras.Layer],
    embedded: Tensor,
    char_features: Tensor | None,
    pretrained: Tensor | None,
    mask: Tensor,
    starts: Tensor | None = None,
    dropout: Dropout = no_dropout,
) -> Tensor:
    """Combine each token's vectors, and run the recurrent layers over them. The model and the packed step both do so.

    The vectors are added, not concatenated: a wide input would be most of the recurrent layer's work.

    Args:
        recurrent_layers: from the input upwards.
        embedded: [batch, tokens, features, dim], the embedding of each feature.
        char_features: [batch, tokens, filters], from the `CharCNN`. They are concatenated if `filters` is not `dim`.
        pretrained: [batch, tokens, dim], from the `WordVectors`.
        mask: bool [batch, tokens].
        starts: bool [batch, tokens], where a sentence starts, for rows that hold several.
        dropout: applied to each feature, to `char_features`, and after each recurrent layer.

    Returns:
        The CRF's input, float32 [batch, tokens, width].
    """
    features = ops.unstack(embedded, axis=2)
    terms = [dropout(feature, CHAR_CNN_SITE - number) for number, feature in enumerate(features, 1)]
    if pretrained is not None:
        terms.append(pretrained)
    hidden = sum(terms[1:], start=terms[0])
    if char_features is not None:
        char_features = dropout(char_features, CHAR_CNN_SITE)
        if char_features.shape[2] == hidden.shape[2]:
            hidden = hidden + char_features
        else:
            hidden = ops.concatenate([hidden, char_features], axis=2)
    for depth, layer in enumerate(recurrent_layers, 1):
        hidden = layer(hidden, mask=mask, starts=starts)
        if hidden.dtype != "float32":  # under mixed precision
            hidden = ops.cast(hidden, "float32")
        hidden = dropout(hidden, CHAR_CNN_SITE + depth)
    return hidden


def _within_lengths(tokens: Tensor, lengths: Tensor) -> Tensor:
    return ops.arange(ops.shape(tokens)[1], dtype="int32") < column(lengths)
