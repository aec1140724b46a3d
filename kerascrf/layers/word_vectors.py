"""Pretrained vectors as an artifact holds them: already projected to what they add to each token."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kerascrf.crf.indexing import take
from kerascrf.crf.scan import Tensor, Tensors
from kerascrf.layers.features import KeyLookup, bigrams, words


@keras.saving.register_keras_serializable(package="kerascrf")
class WordVectors(keras.layers.Layer):
    """The keys of `TokenKeys` to [batch, tokens, dim].

    The first table holds tokens. A second holds pairs, such as Chinese words in a text of characters, and gives both
    tokens a vector. Row 0 is for what a table lacks, and is zero. `shapes` are the rows and slots of each one's lookup.
    """

    def __init__(self, shapes: Sequence[Sequence[int]], dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shapes, self.dim = [list(shape) for shape in shapes], dim
        self.neighbours = len(shapes) - 1  # the tokens on each side that a vector depends on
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
        alone = words(keys, real)
        return [lookup(bigrams(alone) if n else alone)[:, :, 0] for n, lookup in enumerate(self.lookups)]

    def compute_output_spec(self, keys: Tensor, real: Tensor) -> Tensor:
        return keras.KerasTensor((*real.shape, self.dim), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"shapes": self.shapes, "dim": self.dim}


def spread(found: Tensors) -> Tensor:
    """What each token gets in all, given its own vector [..., dim] and that of any pair it starts, [..., 2 * dim]."""
    if len(found) == 1:
        return found[0]
    first, second = ops.split(found[1], 2, axis=2)
    return ops.pad(second[:, :-1], [(0, 0), (1, 0), (0, 0)]) + found[0] + first
