"""Pretrained vectors as an artifact holds them: already projected to what they add to each token."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kerascrf.crf.indexing import take
from kerascrf.layers.features import KeyLookup, runs, words
from kerascrf.scan import Tensor, Tensors


@keras.saving.register_keras_serializable(package="kerascrf")
class WordVectors(keras.layers.Layer):
    """The keys of `TokenKeys` to [batch, tokens, dim].

    Table n holds runs of n tokens, such as Chinese words in a text of characters, and gives each of those tokens a
    vector. Its row 0 is for runs that it lacks, and is zero. `shapes` are the rows and slots of each table's lookup.
    """

    def __init__(self, shapes: Sequence[Sequence[int]], dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shapes, self.dim = [list(shape) for shape in shapes], dim
        self.lookups = [KeyLookup(*shape, name=f"lookup_{n}") for n, shape in enumerate(shapes, 1)]
        self.tables = [
            self.add_weight((rows, n * dim), "zeros", trainable=False, name=f"table_{n}")
            for n, (rows, _) in enumerate(shapes, 1)
        ]
        self.built = True

    def call(self, keys: Tensor, real: Tensor) -> Tensor:
        return spread([take(table.value, rows) for table, rows in zip(self.tables, self.rows(keys, real), strict=True)])

    def rows(self, keys: Tensor, real: Tensor) -> Tensors:
        """For each table, [batch, tokens]: the row of the run that starts at each token."""
        starting = runs(words(keys, real), len(self.lookups))
        return [lookup(run)[:, :, 0] for lookup, run in zip(self.lookups, starting, strict=True)]

    def compute_output_spec(self, keys: Tensor, real: Tensor) -> Tensor:
        return keras.KerasTensor((*real.shape, self.dim), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"shapes": self.shapes, "dim": self.dim}


def spread(found: Tensors) -> Tensor:
    """What each token gets in all, given what the run of each size n that starts there gives, [..., n * dim]."""
    parts = [ops.split(vectors, n, axis=2) if n > 1 else [vectors] for n, vectors in enumerate(found, 1)]
    total = None
    for place in reversed(range(len(parts))):
        here = [run[place] for run in parts[place:]]
        total = sum(here[1:], here[0]) if total is None else sum(here, ops.pad(total[:, :-1], [(0, 0), (1, 0), (0, 0)]))
    return total
