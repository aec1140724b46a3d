"""Pretrained vectors while a model learns. They stay as they are, and what it learns is their projection."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from kerascrf.crf.scan import Tensor
from kerascrf.layers.features import bigrams
from kerascrf.layers.word_vectors import WordVectors, spread
from kerascrf.model.lexicon import Lexicon, Text
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.text.vectors import Run, Vectors
from kerascrf.text.vocabulary import index, whole

SCALE = 0.25  # of a vector's values, whose variance is 1


class Pretrained:
    """`layer` is the artifacts' form of it. `values` holds a table for each size of run."""

    def __init__(self, layer: WordVectors, values: Sequence[np.ndarray], projections: list[keras.Variable]) -> None:
        self.layer, self.projections = layer, projections
        self.tables = [tf.constant(table) for table in values]

    @classmethod
    def of(cls, vectors: Vectors, lexicon: Lexicon, dim: int) -> Self:
        keys = [_keys(listed, size, lexicon) for size, listed in enumerate(vectors.runs, 1)]
        rows = [np.sort(np.unique(column, return_index=True)[1]) for column in keys]  # in case two share a key
        vocabularies = [index(column[kept], 1) for column, kept in zip(keys, rows, strict=True)]
        layer = WordVectors([(len(x.keys), x.slots.shape[1]) for x in vocabularies], dim, name="vectors")
        for lookup, vocabulary in zip(layer.lookups, vocabularies, strict=True):
            lookup.set_weights([vocabulary.keys, vocabulary.slots])
        values = [table[np.pad(kept + 1, (1, 0))] for table, kept in zip(vectors.values, rows, strict=True)]
        start = keras.initializers.RandomUniform(-0.1 / len(values), 0.1 / len(values))
        shapes = [(table.shape[1], size * dim) for size, table in enumerate(values, 1)]
        projections = [keras.Variable(start(shape), name="projection") for shape in shapes]
        return cls(layer, values, projections)

    @classmethod
    def inherited(cls, earlier: WordVectors) -> Self:
        """An earlier model has only the projected vectors, so those stay as they are."""
        layer = WordVectors.from_config(earlier.get_config())
        layer.set_weights(earlier.get_weights())
        return cls(layer, [table.numpy() for table in earlier.tables], [])

    def rows(self, lexicon: Lexicon, text: Text) -> np.ndarray:
        """int32 [1 + tokens, sizes]: in each table, the row of the run that starts at each token."""
        return lexicon.on_tokens(text, lambda keys, real: ops.stack(self.layer.rows(keys, real), 2))

    def gather(self, rows: Tensor) -> dict[str, Tensor]:
        """The vectors for `rows` [batch, tokens, sizes]. It stands apart, since XLA would compile the tables in."""
        return {f"runs of {n}": tf.gather(table, rows[:, :, n - 1]) for n, table in enumerate(self.tables, 1)}

    def __call__(self, gathered: Mapping[str, Tensor], drop: Callable[[Tensor, int], Tensor]) -> Tensor:
        """What `layer` gives, once `project` has filled it."""
        found = [tf.cast(gathered[f"runs of {n}"], tf.float32) for n, _ in enumerate(self.tables, 1)]
        return spread(
            [tf.tensordot(drop(x, n), self._kernel(n), 1) if self.projections else x for n, x in enumerate(found, 1)]
        )

    def project(self) -> None:
        for size, values in enumerate(self.tables if self.projections else [], 1):
            self.layer.tables[size - 1].assign(tf.cast(values, tf.float32) @ self._kernel(size))

    def _kernel(self, size: int) -> Tensor:
        return SCALE * self.projections[size - 1].value


def _keys(listed: list[Run], size: int, lexicon: Lexicon) -> np.ndarray:
    if not listed:
        return np.zeros(0, np.int64)
    text = lexicon.describe(EncodedCorpus.of(listed))
    words = text.keys[text.forms[1:], :1].reshape(-1, size, 1, 2)
    return whole(np.asarray(bigrams(words) if size == 2 else words)[:, 0, 0])
