"""The network's pass over one shard of a step: forwards and backwards to train, or forwards to decode.

It calls the layers of the `TaggerModel` on packed rows, but for its lookup layers, which the feed has applied already.
A name that begins with `d_` is the gradient of the loss with respect to the rest of that name.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from kerascrf.crf.scan import Tensor, Tensors
from kerascrf.layers.linear_tagger import separate_taggers
from kerascrf.layers.tagger_layers import Dropout, encode, no_dropout
from kerascrf.layers.tagger_model import TaggerModel
from kerascrf.settings import Settings
from kerascrf.text.encoded_corpus import Examples
from kerascrf.training.adam import flatten
from kerascrf.training.language_model import LanguageModel
from kerascrf.training.losses import RDROP_PASSES, rdrop_batch, rdrop_gradient, teacher_divergence
from kerascrf.training.noise import hashed_dropout
from kerascrf.training.state import trained_weights

Arrays = dict[str, Tensor]

CHAIN_INPUTS = ("slots", "starts", "tags", "teacher_emissions")  # the arrays that the CRF's loss reads
INTENT_WEIGHT = 2.0  # of a sentence's intent in the loss, against its tags


class ShardPass:
    """Computes a shard's gradients, or its best paths. Call it while a graph is traced.

    On a CPU, XLA compiles a whole pass. On a GPU the recurrent layers call cuDNN, which XLA cannot compile, so it
    compiles the parts around them: the character CNN, each dropout, and the heads with the CRF's loops.

    Args:
        settings: resolved.
        model: the tagger.
        language_model: the auxiliary one, if there is any.
        examples: the training examples, which show whether some labels are unknown and whether there is a teacher.
        on_gpu: whether the pass runs on a GPU.
        compiled: whether XLA is to compile it, for which every shard must have one shape.

    Attributes:
        gradients: maps a shard to the gradient of each embedded feature, [features of all slots, dim], and to one
            vector of the dense weights' gradients and then the loss.
        viterbi: maps a shard to the best path of each row, and to the loss of each row's tags.
    """

    def __init__(
        self,
        settings: Settings,
        model: TaggerModel,
        language_model: LanguageModel | None,
        examples: Examples,
        on_gpu: bool,
        compiled: bool,
    ) -> None:
        self._settings, self._model, self._language_model, self._on_gpu = settings, model, language_model, on_gpu
        self._features = model.get_layer("keys").features
        self._teacher = examples.teacher_targets
        self._choices = examples.choices(model.head.tagset)
        has_open_labels = examples.open_states is not None  # a trial may use them even if these examples do not
        self._has_unknown_labels = has_open_labels or examples.tags.max() >= len(model.head.tagset.states)
        self._compile_part = partial(_compile_if, compiled and on_gpu)
        self.gradients = _compile_if(compiled and not on_gpu, self._gradients)
        self.viterbi = _compile_if(compiled and not on_gpu, self._viterbi)

    def _gradients(self, shard: Arrays) -> Tensors:
        dense = [weight.value for weight in trained_weights(self._model, self._language_model)[1:]]
        with tf.GradientTape() as tape:
            tape.watch(shard["embedded"])
            batch = self._apply_char_cnn(shard)
            if self._language_model:
                batch["clean_vectors"] = self._model.get_layer("vectors").project(batch["vectors"])
            if self._settings.consistency:
                batch = rdrop_batch(batch)
            dropout = partial(self._compile_part(hashed_dropout), rate=self._settings.dropout, seeds=batch["seeds"])
            hidden = self._hidden(batch, dropout)
            targets = {name: batch[name] for name in (*CHAIN_INPUTS, "intents") if name in batch}
            loss = self._compile_part(self._loss)(hidden, targets)
            objective = loss + self._language_model_loss(hidden, batch)
        d_embedded, *d_dense = tape.gradient(objective, [shard["embedded"], *dense])
        return [tf.reshape(d_embedded, [-1, d_embedded.shape[-1]]), flatten([*d_dense, loss])]

    def _viterbi(self, shard: Arrays) -> Tensors:
        head = self._model.head

        def decode(hidden: Tensor, tags: Tensor, mask: Tensor, starts: Tensor) -> Tensors:
            emissions = head.emissions(hidden, mask)
            return [head.chain(emissions, mask, starts).decode(), head.loss(emissions, tags, mask, starts)]

        hidden = self._hidden(self._apply_char_cnn(shard), no_dropout)
        return self._compile_part(decode)(hidden, shard["tags"], shard["slots"] > 0, shard["starts"])

    def _apply_char_cnn(self, shard: Arrays) -> Arrays:
        """Replace the stream of characters with each token's `char_features`, so that every array is by token."""
        batch = dict(shard)
        characters, owners = batch.pop("characters"), batch.pop("owners")
        if char_cnn := self._model.char_cnn:
            batch["char_features"] = self._compile_part(char_cnn)(characters, owners, batch["slots"] > 0)
        return batch

    def _hidden(self, batch: Arrays, dropout: Dropout) -> Tensor:
        """Run the network up to the heads' input."""
        model, layers = self._model, self._model.recurrent_layers
        if self._on_gpu:
            layers = [partial(_one_sentence_a_row, layer) for layer in layers]
        pretrained = model.word_vectors.project(batch["vectors"], dropout) if model.word_vectors else None
        inputs = batch["embedded"], batch.get("char_features"), pretrained
        return encode(layers, self._features, *inputs, batch["slots"] > 0, batch["starts"], dropout)

    def _loss(self, hidden: Tensor, targets: Arrays) -> Tensor:
        """Sum the losses of the heads over the batch."""
        loss = self._chain_loss(hidden, targets)
        if self._model.intent_head:
            loss += INTENT_WEIGHT * self._intent_loss(hidden, targets)
        return loss / RDROP_PASSES if self._settings.consistency else loss

    def _chain_loss(self, hidden: Tensor, targets: Arrays) -> Tensor:
        """Sum the CRF's loss over the batch and the taggers, and add the divergence from any teacher."""
        head = self._model.head
        taggers = separate_taggers(hidden, self._features, self._settings.feature_dim)
        # Each tagger's rows stand below the other's, so that one chain serves them all.
        emissions = tf.concat([self._with_rdrop(head.emissions(each, targets["slots"] > 0)) for each in taggers], 0)
        targets = {name: tf.concat([targets[name]] * len(taggers), 0) for name in CHAIN_INPUTS if name in targets}
        mask, starts = targets["slots"] > 0, targets["starts"]
        tags = tf.gather(self._choices, targets["tags"]) if self._has_unknown_labels else targets["tags"]
        loss = tf.reduce_sum(head.loss(emissions, tags, mask, starts))
        if self._teacher:
            loss += teacher_divergence(self._teacher, targets["teacher_emissions"], head.chain(emissions, mask, starts))
        return loss

    def _intent_loss(self, hidden: Tensor, targets: Arrays) -> Tensor:
        """Sum the intent head's cross-entropy over the sentences that have an intent."""
        intent_head, mask = self._model.intent_head, targets["slots"] > 0
        assert intent_head
        rows, width = tf.unstack(tf.shape(mask))
        # Each row has room for as many sentences as it has slots, so R-Drop's passes are the two halves.
        numbers = width * tf.range(rows)[:, None] + tf.cumsum(tf.cast(targets["starts"], tf.int32), 1) - 1
        sentences = tf.where(mask, numbers, -1)
        logits = intent_head.logits(intent_head.token_scores(hidden), sentences, rows * width)
        intents = tf.maximum(tf.math.unsorted_segment_max(targets["intents"], sentences, rows * width), 0) - 1
        return tf.reduce_sum(intent_head.loss(self._with_rdrop(logits), intents))

    def _language_model_loss(self, hidden: Tensor, batch: Arrays) -> Tensor:
        """Weigh the loss of any language model. It is no part of the loss that a run reports."""
        if not self._language_model:
            return 0.0
        inputs = hidden, batch["clean_vectors"], batch["slots"] > 0, batch["starts"]
        loss = self._settings.language_model * self._compile_part(self._language_model.loss)(*inputs)
        return loss / RDROP_PASSES if self._settings.consistency else loss

    def _with_rdrop(self, scores: Tensor) -> Tensor:
        return rdrop_gradient(scores) if self._settings.consistency else scores


def _compile_if(wanted: bool, function: Callable[..., Any]) -> Callable[..., Any]:
    return tf.function(function, jit_compile=True, autograph=False) if wanted else function


def _one_sentence_a_row(layer: keras.Layer, x: Tensor, mask: Tensor, starts: Tensor) -> Tensor:
    """Run a recurrent layer on packed rows, with each sentence moved to a row of its own, as cuDNN needs.

    Args:
        layer: the recurrent layer.
        x: [rows, width, features].
        mask: bool [rows, width].
        starts: bool [rows, width], where a sentence starts.

    Returns:
        The layer's outputs in the packed rows, [rows, width, units], with 0 where masked.
    """
    packed_places = tf.where(mask)  # [tokens, 2]
    is_first = tf.gather_nd(tf.cast(starts, tf.int64), packed_places)
    sentences = tf.cumsum(is_first) - 1
    first_tokens = tf.where(is_first)[:, 0]
    positions = tf.range(tf.size(sentences, tf.int64)) - tf.gather(first_tokens, sentences)
    places = tf.stack([sentences, positions], 1)
    shape = 1 + tf.maximum(tf.reduce_max(places, 0), 0)  # [sentences, longest], and at least 1 in an empty shard

    def move(values: Tensor, sources: Tensor, targets: Tensor, target_shape: Tensor) -> Tensor:
        features = values.shape[2]
        moved = tf.scatter_nd(targets, tf.gather_nd(values, sources), tf.concat([target_shape, [features]], 0))
        return tf.ensure_shape(moved, [None, None, features])

    is_token = tf.ensure_shape(tf.scatter_nd(places, tf.ones_like(sentences), shape) > 0, [None, None])
    outputs = layer(move(x, packed_places, places, shape), mask=is_token)
    repacked = move(outputs, places, packed_places, tf.shape(mask, tf.int64))
    return tf.ensure_shape(repacked, [*mask.shape, None])
