"""Viterbi's inner step: for each label, the best score of coming to it from any label before."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from keras import ops

from kerascrf.crf.compiling import fusing
from kerascrf.crf.indexing import column, take, take_columns
from kerascrf.scan import Tensor

FEW = 48  # labels; up to here XLA runs a chain of maxima twice as fast as a reduction, and `Routes` do not pay


class Routes(NamedTuple):
    """The legal pairs of a scheme. A label inside an entity has only two before it, and the rest share one block.

    In BIOES that block is a quarter of all pairs, and in BIO a half.
    """

    block_from: Tensor
    block_to: Tensor
    inner_from: Tensor  # [2, inner labels]
    inner_to: Tensor
    places: Tensor  # [labels]: where each stands among `block_to` and `inner_to` end to end


def find_routes(legal: np.ndarray | None) -> Routes | None:
    """For bool [labels, labels], if enough of its pairs can be skipped."""
    if legal is None or len(legal) <= FEW:
        return None
    inner = legal.sum(axis=0) <= 2
    block_from, block_to, inner_to = map(np.flatnonzero, (legal[:, ~inner].any(axis=1), ~inner, inner))
    if not 0 < len(block_from) * len(block_to) < 0.6 * legal.size:
        return None
    inner_from = np.argsort(~legal[:, inner], axis=0, kind="stable")[:2]
    places = np.argsort(np.concatenate([block_to, inner_to]))
    return Routes(*(ops.convert_to_tensor(x, "int32") for x in (block_from, block_to, inner_from, inner_to, places)))


def best_arrivals(transitions: Tensor, routes: Routes | None) -> Callable[[Tensor], Tensor]:
    """From `best` [batch, from] to [batch, to]: the maximum over `from` of `best + transitions[from, to]`."""
    if routes is None:
        return functools.partial(_over_all, transitions)
    block = take_columns(take(transitions, routes.block_from), routes.block_to)
    steps = take(ops.reshape(transitions, (-1,)), routes.inner_from * ops.shape(transitions)[0] + routes.inner_to)

    def arrive(best: Tensor) -> Tensor:
        outer = _over_all(block, take_columns(best, routes.block_from))
        inner = ops.max(take_columns(best, routes.inner_from) + steps, 1)
        return take_columns(ops.concatenate([outer, inner], 1), routes.places)

    return arrive


def _over_all(transitions: Tensor, best: Tensor) -> Tensor:
    labels = transitions.shape[0]
    if labels is None or labels > FEW or not fusing():
        return ops.max(column(best) + transitions, 1)
    options = [score + row for score, row in zip(ops.split(best, labels, 1), ops.unstack(transitions), strict=True)]
    return functools.reduce(ops.maximum, options)
