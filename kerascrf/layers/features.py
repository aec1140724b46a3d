"""Layers that turn code points into rows of the embedding table, all inside the graph.

A feature of a token, such as its folded form or its shape, is hashed into a key, and the key is looked up. A key is
two int32 lanes, which wrap around. Only products, running sums, differences and masks touch them: OpenVINO has no
int64, and takes reductions, remainders and comparisons through float32.
"""

import hashlib
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from kerascrf.crf.indexing import column, take
from kerascrf.crf.scan import Tensor
from kerascrf.settings import BIGRAMS, MAX_CHARS
from kerascrf.text.vocabulary import Vocabulary

AFFIX_LENGTH = 3  # characters, unless the feature's name ends in another number


def _hash_factors(name: str, count: int) -> np.ndarray:
    """Derive pseudo-random factors from a name, int32 [count, 2]. Stored models hold keys made with these."""
    digest = hashlib.shake_128(name.encode()).digest(8 * count)
    return np.frombuffer(digest, "<i4").reshape(count, 2)


_POSITION_FACTORS = _hash_factors("place", MAX_CHARS + 1)
_NEXT_WORD_FACTOR = _hash_factors("run", 1) | 1


@keras.saving.register_keras_serializable(package="kerascrf")
class TokenKeys(keras.layers.Layer):
    """Hashes each token's features into keys, and lists its characters for the `CharCNN`.

    The weights are the arrays of `kerascrf.text.alphabet.Alphabet`.

    Args:
        features: of `kerascrf.settings.FEATURES`. The word comes first, the bigrams last.
        max_chars: how many of a token's characters count.
        codes: the length of the table of code points.
        classes: the number of character classes.

    Call arguments:
        tokens: int32 [batch, tokens, chars], code points. A token ends at its first 0.
        token_mask: bool [batch, tokens].

    Returns:
        The keys, int32 [batch, tokens, features, 2], and the `characters` and `owners` that `CharCNN` takes.
    """

    def __init__(self, features: Sequence[str], max_chars: int, codes: int, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features, self.max_chars = tuple(features), max_chars
        self.neighbours = int(BIGRAMS[0] in features)  # the tokens on each side that a key depends on
        self.classes = self.add_weight((codes,), "zeros", "int32", trainable=False, name="classes")
        self.traits = self.add_weight((classes, 3), "zeros", "int32", trainable=False, name="traits")
        self.built = True

    def call(self, tokens: Tensor, token_mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        codes = tokens[:, :, : self.max_chars]
        keys, characters, owners = self.hash_tokens(ops.reshape(codes, (-1, ops.shape(codes)[2])))
        keys = ops.reshape(keys, (*ops.shape(token_mask), *keys.shape[1:]))
        return self.add_context(keys, token_mask), characters, owners

    def hash_tokens(self, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Hash the features that a token has on its own, which are all but the bigrams.

        Args:
            codes: int32 [tokens, chars].

        Returns:
            The keys, int32 [tokens, those features, 2], and the `characters` and `owners` that `CharCNN` takes.
        """
        import tensorflow as tf

        in_token = ops.cumsum(ops.cast(codes <= 0, "int32"), axis=1) < 1
        indices = tf.where(in_token)  # [characters, 2]
        owners, positions = ops.unstack(ops.cast(indices, "int32"), 2, axis=1)
        known_codes = tf.minimum(tf.gather_nd(codes, indices), self.classes.shape[0] - 1)
        classes = take(self.classes.value, known_codes)
        folded, shapes, characters = ops.unstack(take(self.traits.value, classes), 3, axis=1)
        sizes = ops.sum(ops.cast(in_token, "int32"), axis=1)
        ends = ops.cumsum(sizes)
        firsts = ends - sizes

        terms = []  # [characters, 2] each; a key is the sum of its token's terms
        for feature in self.features:
            kind = feature.removeprefix("linear_")
            if kind == "word":
                terms.append(column(folded) * take(_POSITION_FACTORS, positions))
            elif kind.startswith("prefix"):
                terms.append(column(folded) * take(_affix_factors(kind), positions))
            elif kind.startswith("suffix"):
                positions_from_end = take(sizes, owners) - 1 - positions
                terms.append(column(folded) * take(_affix_factors(kind), positions_from_end))
            elif kind == "shape":
                terms.append(_shape_terms(shapes, positions, take(firsts, owners)))
        running_sums = ops.cumsum(ops.pad(ops.stack(terms, 1), [(1, 0), (0, 0), (0, 0)]), 0)
        return take(running_sums, ends) - take(running_sums, firsts), characters, owners

    def add_context(self, keys: Tensor, token_mask: Tensor) -> Tensor:
        """Append any bigrams to the keys of `hash_tokens`, and offset each feature's keys from the others'.

        Args:
            keys: int32 [batch, tokens, features but the bigrams, 2].
            token_mask: bool [batch, tokens].

        Returns:
            int32 [batch, tokens, features, 2].
        """
        if self.neighbours:
            words = ops.pad(word_keys(keys, token_mask), [(0, 0), (1, 0), (0, 0), (0, 0)])
            pairs = bigram_keys(words)
            keys = ops.concatenate([keys, pairs[:, :-1], pairs[:, 1:]], axis=2)
        # Words have no offset, so that `WordVectors` can use their keys as they are.
        offsets = [_hash_factors(name, 1) * (name != "word") for name in self.features]
        return keys + np.concatenate(offsets)

    def compute_output_spec(self, tokens: Tensor, token_mask: Tensor) -> tuple[Tensor, ...]:
        shapes = (*token_mask.shape, len(self.features), 2), (None,), (None,)
        return tuple(keras.KerasTensor(shape, "int32") for shape in shapes)

    def get_config(self) -> dict[str, Any]:
        sizes = {"codes": self.classes.shape[0], "classes": self.traits.shape[0]}
        return super().get_config() | {"features": self.features, "max_chars": self.max_chars, **sizes}


@keras.saving.register_keras_serializable(package="kerascrf")
class KeyLookup(keras.layers.Layer):
    """Finds each key's row in a cuckoo hash table. A key that is not listed gets its feature's row for unknowns.

    The weights are the arrays of `kerascrf.text.vocabulary.Vocabulary`.

    Args:
        rows: the number of keys, with one unknown for each feature.
        size: the number of slots for each of a key's two lanes, a power of two.

    Call arguments:
        keys: int32 [..., features, 2].

    Returns:
        int32 [..., features].
    """

    def __init__(self, rows: int, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.keys = self.add_weight((rows, 2), "zeros", "int32", trainable=False, name="keys")
        self.slots = self.add_weight((2, size), "zeros", "int32", trainable=False, name="slots")
        self.built = True

    @classmethod
    def from_vocabulary(cls, vocabulary: Vocabulary, name: str) -> Self:
        """Make the layer that holds this vocabulary."""
        layer = cls(len(vocabulary.keys), vocabulary.slots.shape[1], name=name)
        layer.set_weights([vocabulary.keys, vocabulary.slots])
        return layer

    def call(self, keys: Tensor) -> Tensor:
        import tensorflow as tf

        size, rank = self.slots.shape[1], len(keys.shape)
        # With the lanes first, each broadcast is one long run. ONNX Runtime would pay for every pair.
        lanes = ops.transpose(keys, (rank - 1, *range(rank - 1)))
        first_slots = np.array([0, size], np.int32).reshape(2, *[1] * (rank - 1))
        slots = (lanes & (size - 1)) + first_slots
        candidates = take(ops.reshape(self.slots, (-1,)), slots)  # [2, ..., features]: a row for each lane
        pairs = zip(ops.unstack(self.keys, axis=1), ops.split(lanes, 2), strict=True)
        first_difference, second_difference = (take(stored, candidates) ^ wanted for stored, wanted in pairs)
        matches = (first_difference | second_difference) == 0
        rows = tf.reduce_max(candidates * ops.cast(matches, "int32"), 0)  # 0 if neither matches
        unknown_rows = np.arange(keys.shape[-2], dtype=np.int32)
        return ops.maximum(rows, unknown_rows)

    def compute_output_spec(self, keys: Tensor) -> Tensor:
        return keras.KerasTensor(keys.shape[:-1], "int32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"rows": self.keys.shape[0], "size": self.slots.shape[1]}


def word_keys(keys: Tensor, token_mask: Tensor) -> Tensor:
    """Pick the word's key from [batch, tokens, features, 2], as [batch, tokens, 1, 2]; 0 where masked."""
    return keys[:, :, :1] * column(column(ops.cast(token_mask, "int32")))


def bigram_keys(words: Tensor) -> Tensor:
    """Hash each of the `word_keys` [batch, tokens, 1, 2] together with the next, into keys of the same shape."""
    next_words = ops.pad(words[:, 1:], [(0, 0), (0, 1), (0, 0), (0, 0)])
    return words + next_words * _NEXT_WORD_FACTOR


def _affix_factors(affix: str) -> np.ndarray:
    """Give the factor of each position in an affix such as "prefix" or "suffix2", and 0 beyond its length."""
    length = int(affix[-1]) if affix[-1].isdecimal() else AFFIX_LENGTH
    return _POSITION_FACTORS * (np.arange(MAX_CHARS + 1) < length)[:, None]


def _shape_terms(shapes: Tensor, positions: Tensor, token_firsts: Tensor) -> Tensor:
    """Give each character's term in the key of its word shape, in which a run of one kind counts twice at most: Xxx."""
    earlier = ops.pad(shapes, [(2, 0)])
    differs_from_last_two = ((shapes ^ earlier[1:-1]) | (shapes ^ earlier[:-2])) != 0
    counts = ops.cast((positions < 2) | differs_from_last_two, "int32")
    running_count = ops.cumsum(counts)
    positions_in_shape = running_count - take(running_count, token_firsts)
    return column(shapes * counts) * take(_POSITION_FACTORS, positions_in_shape)
