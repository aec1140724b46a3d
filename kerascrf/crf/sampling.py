"""Exact samples: the forward algorithm, then a draw of each tag given the one after it."""

from typing import Any

import keras
from keras import ops

from kerascrf.crf import forward_log
from kerascrf.crf.compiling import compiled
from kerascrf.crf.lattice import Lattice
from kerascrf.crf.scan import Tensor
from kerascrf.crf.viterbi import backtrack


def draw_paths(lattice: Lattice, count: int, seed: Any) -> Tensor:
    """[tokens, batch, count]"""
    tokens, batch, labels = ops.shape(lattice.emissions)
    return _draw(lattice, keras.random.uniform((tokens, batch, count, labels), dtype="float32", seed=seed))


@compiled
def _draw(lattice: Lattice, uniform: Tensor) -> Tensor:
    tokens, batch, count, labels = ops.shape(uniform)
    # The argmax of scores plus Gumbel noise is a draw from their softmax, so Viterbi's way back serves.
    noise = ops.cast(-ops.log(-ops.log(uniform + 1e-20)), lattice.emissions.dtype)
    prefixes = ops.expand_dims(forward_log.sweep(lattice) + lattice.emissions, 2) + noise
    joined = ops.repeat(lattice.joined, count, 1)
    tags = backtrack(ops.reshape(prefixes, (tokens, batch * count, labels)), lattice.transitions, joined)
    return ops.reshape(tags, (tokens, batch, count))
