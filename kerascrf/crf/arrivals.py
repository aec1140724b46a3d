"""Viterbi's inner step: for each label, the best score of coming to it from any label before."""

import functools
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from keras import ops

from kerascrf.crf.compiling import fusing
from kerascrf.crf.indexing import TENSORFLOW, column, take
from kerascrf.crf.lattice import FORBIDDEN
from kerascrf.crf.scan import Tensor

FEW = 48  # labels; up to here XLA runs a chain of maxima twice as fast as a reduction, and skipping pairs does not pay
Arrivals = Callable[[Tensor, Tensor], Tensor]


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


def best_arrivals(transitions: Tensor, routes: Routes | None) -> Arrivals:
    """[batch, to]: the maximum over `from` of `best[batch, from] + transitions[from, to]`.

    It may be anything finite in a row that is not `joined` [batch, 1] to the token before.
    """
    if routes is None:
        return _in_block(transitions)
    outer = _in_block(_columns(take(transitions, routes.block_from), routes.block_to))
    flat, origins = ops.reshape(transitions, (-1,)), ops.unstack(routes.inner_from, 2)
    steps = [take(flat, origin * ops.shape(transitions)[0] + routes.inner_to) for origin in origins]

    def arrive(best: Tensor, joined: Tensor) -> Tensor:
        inner = ops.maximum(*(_columns(best, origin) + step for origin, step in zip(origins, steps, strict=True)))
        both = ops.concatenate([outer(_columns(best, routes.block_from), joined), inner], 1)
        return _columns(both, routes.places)

    return arrive


def _in_block(transitions: Tensor) -> Arrivals:
    labels = transitions.shape[0]
    if labels and labels <= FEW and fusing():
        return lambda best, _: functools.reduce(
            ops.maximum, map(operator.add, ops.split(best, labels, 1), ops.unstack(transitions))
        )
    if labels and labels > FEW and TENSORFLOW and not fusing():
        return _among_contenders(transitions)
    return lambda best, _: ops.max(column(best) + transitions, 1)


def _among_contenders(transitions: Tensor) -> Arrivals:
    """Exact, and over few labels: one that trails another even with the luckiest transition cannot win anywhere.

    Their number depends on the scores, which XLA does not allow.
    """
    import tensorflow as tf

    shortfalls = ops.max(transitions, 0) - transitions
    least, most = ops.min(shortfalls, 1), ops.max(shortfalls, 1)

    def arrive(best: Tensor, joined: Tensor) -> Tensor:
        places = tf.where((best - least >= tf.reduce_max(best - most, 1, keepdims=True)) & (joined > 0))
        options = column(tf.gather_nd(best, places)) + take(transitions, places[:, 1])
        floor = tf.fill([tf.shape(best)[0], transitions.shape[1]], tf.constant(FORBIDDEN, best.dtype))
        return tf.tensor_scatter_nd_max(floor, places[:, :1], options)

    return arrive


def _columns(table: Tensor, ids: Tensor) -> Tensor:
    """`table[:, ids]`. ONNX Runtime gathers whole rows ten times as fast as single values."""
    return ops.transpose(take(ops.transpose(table), ids))
