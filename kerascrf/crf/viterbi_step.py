"""Viterbi's inner step: for each label `to`, the maximum over `from` of best[from] + transitions[from, to].

`dense_step` is the textbook's form. The others give the same result sooner, each in the case that its docstring
names. `benchmarks/viterbi_step.py` times them, and docs/crf.md has its figures.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from keras import ops

from kerascrf.crf.compiling import xla_will_compile
from kerascrf.crf.indexing import TENSORFLOW, column, take
from kerascrf.crf.lattice import FORBIDDEN
from kerascrf.crf.legal_pairs import LegalPairs, find_legal_pairs
from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Tensor

FEW_LABELS = 48  # up to here, it pays to score every pair
GROUPS = 20  # of predecessors in `grouped_step`; more gain little, and take longer to compile

# From `best` [batch, from] and `joined` [batch, 1] to the maxima [batch, to]. `joined` is 0 in a row where a sentence
# starts, and the result may then be anything finite.
ViterbiStep = Callable[[Tensor, Tensor], Tensor]


def pairs_for_viterbi(legal: np.ndarray | None) -> LegalPairs | None:
    """Split the legal pairs, bool [labels, labels], for `make_step`, or return None if trying all pairs is as fast."""
    return None if legal is None or len(legal) <= FEW_LABELS else find_legal_pairs(legal)


def make_step(transitions: Tensor, legal_pairs: LegalPairs | None = None) -> ViterbiStep:
    """Choose the fastest form of the step for these transitions [from, to], and for the runtime."""
    if legal_pairs is not None:
        return sparse_step(transitions, legal_pairs)
    labels = transitions.shape[0] or 0  # it may be unknown until the graph runs
    if labels <= FEW_LABELS:
        # In a training run, whose mode has no XLA of the chain's own, the groups would not earn their compiling.
        is_worth_grouping = labels > 0 and current_mode().xla and xla_will_compile()
        return grouped_step(transitions) if is_worth_grouping else dense_step(transitions)
    if xla_will_compile():
        return grouped_step(transitions)
    return pruned_step(transitions) if TENSORFLOW else dense_step(transitions)


def dense_step(transitions: Tensor) -> ViterbiStep:
    """Make a step that scores every pair, [batch, from, to], and reduces over `from`."""

    def step(best: Tensor, joined: Tensor) -> Tensor:
        return ops.max(column(best) + transitions, 1)

    return step


def suits_batch_last(transitions: Tensor) -> bool:
    """Tell whether `batch_last_step` is the fastest form for these transitions, and for the runtime."""
    return bool(current_mode().native_loops) and 0 < (transitions.shape[0] or 0) <= FEW_LABELS


def batch_last_step(transitions: Tensor, batch: Tensor) -> ViterbiStep:
    """Make a step that scores every pair, and takes and gives [labels, batch].

    It suits ONNX Runtime, where a broadcast pays for each run along the last axis. With the transitions repeated for
    every row, there is one long run for each label, and not a short one for each label of each row.
    """
    labels = transitions.shape[0]
    repeated = ops.broadcast_to(column(ops.transpose(transitions)), (labels, labels, batch))  # [to, from, batch]

    def step(best: Tensor, joined: Tensor) -> Tensor:
        return ops.max(best + repeated, 1)

    return step


def grouped_step(transitions: Tensor) -> ViterbiStep:
    """Make a step that first takes the elementwise maximum over equal groups of predecessors.

    It suits XLA, which fuses that maximum with the sums. For a reduction alone it would write the
    whole table of pairs to memory.
    """
    labels = transitions.shape[0]
    size = math.ceil(labels / GROUPS)
    firsts = [*range(0, labels - size, size), labels - size]  # the last group may overlap the one before
    groups = [slice(first, first + size) for first in firsts]
    by_pair = ops.expand_dims(transitions, 1)  # [from, 1, to]

    def larger(left: Tensor, right: Tensor) -> Tensor:
        return ops.where(left > right, left, right)  # twice as fast as `maximum`, which looks for NaN

    def step(best: Tensor, joined: Tensor) -> Tensor:
        by_label = ops.transpose(best)
        tables = (column(by_label[group]) + by_pair[group] for group in groups)  # [size, batch, to] each
        return ops.max(functools.reduce(larger, tables), 0)

    return step


def pruned_step(transitions: Tensor) -> ViterbiStep:
    """Make a step that first drops the predecessors which cannot be the best for any label.

    It suits many labels outside XLA. How many predecessors remain depends on the scores, and XLA needs fixed shapes.
    """
    import tensorflow as tf

    # How far each transition falls short of the best one into the same label.
    shortfalls = ops.max(transitions, 0) - transitions
    least_shortfall, greatest_shortfall = ops.min(shortfalls, 1), ops.max(shortfalls, 1)  # [from]

    def step(best: Tensor, joined: Tensor) -> Tensor:
        # A predecessor is dropped if even its best case is below the worst case of another.
        best_case = best - least_shortfall
        highest_worst_case = tf.reduce_max(best - greatest_shortfall, 1, keepdims=True)
        kept = tf.where((best_case >= highest_worst_case) & (joined > 0))  # [kept, 2]: the row, and the predecessor
        candidates = column(tf.gather_nd(best, kept)) + take(transitions, kept[:, 1])  # [kept, to]
        lowest = tf.fill([tf.shape(best)[0], transitions.shape[1]], tf.constant(FORBIDDEN, best.dtype))
        return tf.tensor_scatter_nd_max(lowest, kept[:, :1], candidates)

    return step


def sparse_step(transitions: Tensor, pairs: LegalPairs) -> ViterbiStep:
    """Make a step that skips the pairs which a scheme of many labels forbids. Another form handles the block."""
    block, from_first, from_second = pairs.split_transitions(transitions)
    block_step = make_step(block)

    def step(best: Tensor, joined: Tensor) -> Tensor:
        of_block, of_first, of_second = pairs.split(best)
        into_block = ops.transpose(block_step(ops.transpose(of_block), joined))
        return pairs.join(into_block, ops.maximum(of_first + from_first, of_second + from_second))

    return step
