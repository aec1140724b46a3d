"""From code points to rows of the embedding table, all inside the graph.

A feature of a token, such as its folded form or its shape, is summed into an integer key, and the key is looked up.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerascrf.scan import Tensor
from kerascrf.settings import BIGRAMS, MAX_CHARS

AFFIX = 3

# Stored models hold keys made with these.
_FACTORS = (np.frombuffer(hashlib.shake_128(b"kerascrf").digest(4 * (MAX_CHARS + 1)), "<u4") >> 6).astype(np.int64)
_BIGRAM_PRIME = 268435399


@keras.saving.register_keras_serializable(package="kerascrf")
class TokenKeys(keras.layers.Layer):
    """Code points [batch, tokens, chars] to keys [batch, tokens, features] and embedding rows of the characters.

    A token ends at its first 0, or after `max_chars`. The weights are those of `kerascrf.data.alphabet.Alphabet`.
    """

    def __init__(self, features: Sequence[str], max_chars: int, codes: int, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features, self.max_chars = tuple(features), max_chars
        self.classes = self.add_weight((codes,), "zeros", "int32", trainable=False, name="classes")
        self.traits = self.add_weight((classes, 3), "zeros", "int32", trainable=False, name="traits")
        self.built = True

    def call(self, tokens: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        keys, characters = self.describe(tokens)
        return self.in_context(keys, real), characters

    def describe(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """What each token is on its own: its keys, without the bigrams, and its characters' rows."""
        codes = tokens[:, :, : self.max_chars]
        inside = ops.cast(ops.cumsum(ops.cast(codes <= 0, "int32"), axis=2) < 1, "int32")
        classes = lookup(self.classes, ops.minimum(codes, self.classes.shape[0] - 1) * inside)
        folded, shape, characters = (lookup(self.traits[:, trait], classes) for trait in range(3))
        place = ops.arange(ops.shape(codes)[2], dtype="int32")
        keys = []
        for feature in self.features:
            if feature == "word":
                keys.append(_key(folded, place))
            elif feature == "prefix":
                keys.append(_key(folded[:, :, :AFFIX], place[:AFFIX]))
            elif feature == "suffix":
                from_end = (ops.sum(inside, axis=2, keepdims=True) - 1 - place) * inside
                keys.append(_key(folded * ops.cast(from_end < AFFIX, "int32"), from_end))
            elif feature == "shape":  # a run of one kind counts twice at most: Xxx, 00.0
                before = ops.pad(shape, [(0, 0), (0, 0), (2, 0)])
                differs = ops.logical_or(shape != before[:, :, 1:-1], shape != before[:, :, :-2])
                counted = ops.cast(differs, "int32")
                keys.append(_key(shape * counted, ops.cumsum(counted, axis=2)))
        return ops.stack(keys, axis=2), characters

    def in_context(self, keys: Tensor, real: Tensor) -> Tensor:
        """Add the bigrams to the keys of `describe`, and keep the keys of different features apart."""
        if BIGRAMS[0] in self.features:
            word = (keys[:, :, :1] % _BIGRAM_PRIME + 1) * ops.cast(real, "int64")[..., None]
            around = ops.pad(word, [(0, 0), (1, 1), (0, 0)])
            pairs = around[:, :-1] * (_BIGRAM_PRIME + 1) + around[:, 1:]
            keys = ops.concatenate([keys, pairs[:, :-1], pairs[:, 1:]], axis=2)
        return keys * len(self.features) + np.arange(len(self.features), dtype=np.int64)

    def compute_output_spec(self, tokens: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        keys = keras.KerasTensor((*real.shape, len(self.features)), "int64")
        return keys, keras.KerasTensor((*real.shape, None), "int32")

    def get_config(self) -> dict[str, Any]:
        sizes = {"codes": self.classes.shape[0], "classes": self.traits.shape[0]}
        return super().get_config() | {"features": self.features, "max_chars": self.max_chars, **sizes}


@keras.saving.register_keras_serializable(package="kerascrf")
class KeyLookup(keras.layers.Layer):
    """Keys [..., features] to rows. A key that training never saw gets its feature's row for unknowns.

    The weights are those of `kerascrf.data.vocabulary.Vocabulary`.
    """

    def __init__(self, rows: int, sizes: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sizes = tuple(sizes)
        self.keys = self.add_weight((rows,), "zeros", "int64", trainable=False, name="keys")
        self.slots = self.add_weight((sum(sizes),), "zeros", "int32", trainable=False, name="slots")
        self.built = True

    def call(self, keys: Tensor) -> Tensor:
        rows = np.arange(keys.shape[-1], dtype=np.int32)
        for slot in (keys % self.sizes[0], keys % self.sizes[1] + self.sizes[0]):
            row = lookup(self.slots, slot)
            rows = ops.where(lookup(self.keys, row) == keys, row, rows)
        return rows

    def compute_output_spec(self, keys: Tensor) -> Tensor:
        return keras.KerasTensor(keys.shape, "int32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"rows": self.keys.shape[0], "sizes": self.sizes}


def lookup(table: Tensor, indices: Tensor) -> Tensor:
    """`table[indices]`. `keras.ops.take` would add five operators for negative indices, which never occur here."""
    import tensorflow as tf

    return tf.gather(ops.convert_to_tensor(table), indices)


def _key(values: Tensor, places: Tensor) -> Tensor:
    return ops.sum(ops.cast(values, "int64") * lookup(_FACTORS, places), axis=2)
