"""From code points to rows of the embedding table, all inside the graph.

A feature of a token, such as its folded form or its shape, is summed into a key, and the key is looked up. A key is
two int32 lanes, which wrap around. Only products, running sums, differences and masks touch them: OpenVINO has no
int64, and takes reductions, remainders and comparisons through float32.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerascrf.crf.indexing import column, peak, take
from kerascrf.crf.scan import Tensor
from kerascrf.settings import BIGRAMS, MAX_CHARS
from kerascrf.text.vocabulary import Vocabulary

AFFIX = 3


def _factors(name: str, count: int) -> np.ndarray:
    """int32 [count, 2]. Stored models hold keys made with these."""
    return np.frombuffer(hashlib.shake_128(name.encode()).digest(8 * count), "<i4").reshape(count, 2)


_BY_PLACE = _factors("place", MAX_CHARS + 1)
_BY_AFFIX_PLACE = _BY_PLACE * (np.arange(MAX_CHARS + 1) < AFFIX)[:, None]


@keras.saving.register_keras_serializable(package="kerascrf")
class TokenKeys(keras.layers.Layer):
    """Code points [batch, tokens, chars] to keys [batch, tokens, features, 2], and to a stream of characters.

    The stream holds all tokens' characters end to end, so padding costs next to nothing: each one's embedding row,
    and its owner, the flat index of its token. A token ends at its first 0, or after `max_chars`. The weights are
    those of `kerascrf.text.alphabet.Alphabet`.
    """

    def __init__(self, features: Sequence[str], max_chars: int, codes: int, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features, self.max_chars = tuple(features), max_chars
        self.neighbours = int(BIGRAMS[0] in features)  # the tokens on each side that a key depends on
        self.classes = self.add_weight((codes,), "zeros", "int32", trainable=False, name="classes")
        self.traits = self.add_weight((classes, 3), "zeros", "int32", trainable=False, name="traits")
        self.built = True

    def call(self, tokens: Tensor, real: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        codes = tokens[:, :, : self.max_chars]
        keys, characters, owners = self.describe(ops.reshape(codes, (-1, ops.shape(codes)[2])))
        keys = ops.reshape(keys, (*ops.shape(real), *keys.shape[1:]))
        return self.in_context(keys, real), characters, owners

    def describe(self, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What each of `codes` [tokens, chars] is on its own: its keys, without the bigrams, and the stream."""
        import tensorflow as tf

        inside = ops.cumsum(ops.cast(codes <= 0, "int32"), axis=1) < 1
        where = tf.where(inside)
        owners, place = ops.unstack(ops.cast(where, "int32"), 2, axis=1)
        classes = take(self.classes.value, tf.minimum(tf.gather_nd(codes, where), self.classes.shape[0] - 1))
        folded, shape, characters = ops.unstack(take(self.traits.value, classes), 3, axis=1)
        sizes = ops.sum(ops.cast(inside, "int32"), axis=1)
        ends, terms = ops.cumsum(sizes), []
        firsts = ends - sizes
        for feature in self.features:
            if feature in ("word", "prefix"):
                terms.append(column(folded) * take(_BY_PLACE if feature == "word" else _BY_AFFIX_PLACE, place))
            elif feature == "suffix":
                terms.append(column(folded) * take(_BY_AFFIX_PLACE, take(sizes, owners) - 1 - place))
            elif feature == "shape":  # a run of one kind counts twice at most: Xxx, 00.0
                before = ops.pad(shape, [(2, 0)])
                counted = ops.cast((place < 2) | (((shape ^ before[1:-1]) | (shape ^ before[:-2])) != 0), "int32")
                rank = ops.cumsum(counted)
                rank -= take(rank, take(firsts, owners))
                terms.append(column(shape * counted) * take(_BY_PLACE, rank))
        totals = ops.cumsum(ops.pad(ops.stack(terms, 1), [(1, 0), (0, 0), (0, 0)]), 0)
        return take(totals, ends) - take(totals, firsts), characters, owners

    def in_context(self, keys: Tensor, real: Tensor) -> Tensor:
        """Add the bigrams to the keys of `describe`, and keep the keys of different features apart."""
        if self.neighbours:
            pairs = bigrams(ops.pad(words(keys, real), [(0, 0), (1, 0), (0, 0), (0, 0)]))
            keys = ops.concatenate([keys, pairs[:, :-1], pairs[:, 1:]], axis=2)
        return keys + np.concatenate([_factors(name, 1) * (name != "word") for name in self.features])

    def compute_output_spec(self, tokens: Tensor, real: Tensor) -> tuple[Tensor, ...]:
        shapes = (*real.shape, len(self.features), 2), (None,), (None,)
        return tuple(keras.KerasTensor(shape, "int32") for shape in shapes)

    def get_config(self) -> dict[str, Any]:
        sizes = {"codes": self.classes.shape[0], "classes": self.traits.shape[0]}
        return super().get_config() | {"features": self.features, "max_chars": self.max_chars, **sizes}


@keras.saving.register_keras_serializable(package="kerascrf")
class KeyLookup(keras.layers.Layer):
    """Keys [..., features, 2] to rows [..., features]. A key that is not listed gets its feature's row for unknowns.

    The weights are those of `kerascrf.text.vocabulary.Vocabulary`.
    """

    @classmethod
    def of(cls, vocabulary: Vocabulary, name: str) -> "KeyLookup":
        layer = cls(len(vocabulary.keys), vocabulary.slots.shape[1], name=name)
        layer.set_weights([vocabulary.keys, vocabulary.slots])
        return layer

    def __init__(self, rows: int, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.keys = self.add_weight((rows, 2), "zeros", "int32", trainable=False, name="keys")
        self.slots = self.add_weight((2, size), "zeros", "int32", trainable=False, name="slots")
        self.built = True

    def call(self, keys: Tensor) -> Tensor:
        size = self.slots.shape[1]
        rows = take(ops.reshape(self.slots, (-1,)), (keys & (size - 1)) + np.array([0, size], np.int32))
        lanes = zip(ops.unstack(self.keys, axis=1), ops.split(keys, 2, axis=-1), strict=True)
        first, second = (take(stored, rows) ^ wanted for stored, wanted in lanes)
        found = peak(rows * ops.cast((first | second) == 0, "int32"))
        return ops.maximum(found, np.arange(keys.shape[-2], dtype=np.int32))

    def compute_output_spec(self, keys: Tensor) -> Tensor:
        return keras.KerasTensor(keys.shape[:-1], "int32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"rows": self.keys.shape[0], "size": self.slots.shape[1]}


def words(keys: Tensor, real: Tensor) -> Tensor:
    """[batch, tokens, 1, 2]: of all features' keys, the word's; 0 where no token is."""
    return keys[:, :, :1] * column(column(ops.cast(real, "int32")))


def bigrams(words: Tensor) -> Tensor:
    """The key of each word together with the next."""
    return words + ops.pad(words[:, 1:], [(0, 0), (0, 1), (0, 0), (0, 0)]) * (_factors("run", 1) | 1)
