"""The structure of the transitions that a label scheme allows, by which a step over many labels skips the others."""

from typing import NamedTuple

import numpy as np
from keras import ops

from kerascrf.crf.indexing import take
from kerascrf.crf.scan import Tensor

INNER_PREDECESSORS = 2  # I-X and E-X follow only B-X and I-X
LARGEST_BLOCK_SHARE = 0.6  # of all pairs; a larger block leaves too few to skip


class LegalPairs(NamedTuple):
    """The transitions that a label scheme allows, as ids of labels.

    An inner label, such as I-PER, has at most two predecessors. The transitions into all other labels lie in one dense
    block, which is a quarter of all pairs in BIOES and a half in BIO.
    """

    block_from: Tensor  # the block's rows
    block_to: Tensor  # the block's columns
    first_from: Tensor  # [inner labels]: one predecessor of each inner label
    second_from: Tensor  # [inner labels]: the other, or a forbidden one if it has no other
    inner_to: Tensor  # [inner labels]
    label_order: Tensor  # [labels]: where each label stands in `block_to` followed by `inner_to`

    def split_transitions(self, transitions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the block [from, to], and the inner labels' first and second transitions, [inner labels, 1] each."""
        block = ops.transpose(take(ops.transpose(take(transitions, self.block_from)), self.block_to))
        labels, flat = ops.shape(transitions)[0], ops.reshape(transitions, (-1, 1))
        first, second = (take(flat, ids * labels + self.inner_to) for ids in (self.first_from, self.second_from))
        return block, first, second

    def split(self, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Gather from [batch, labels] the block's predecessors, and the inner labels' first and second ones.

        Each result is [predecessors, batch], since ONNX Runtime gathers rows ten times as fast as single values.
        """
        by_label = ops.transpose(values)
        return take(by_label, self.block_from), take(by_label, self.first_from), take(by_label, self.second_from)

    def join(self, of_block: Tensor, of_inner: Tensor) -> Tensor:
        """Put the values [block's columns, batch] and [inner labels, batch] together as [batch, labels]."""
        return ops.transpose(take(ops.concatenate([of_block, of_inner]), self.label_order))


def find_legal_pairs(legal: np.ndarray) -> LegalPairs | None:
    """Split bool [labels, labels] into a block and inner labels, or return None if that would save too little."""
    is_inner = legal.sum(axis=0) <= INNER_PREDECESSORS
    block_from = np.flatnonzero(legal[:, ~is_inner].any(axis=1))
    block_to = np.flatnonzero(~is_inner)
    if not 0 < len(block_from) * len(block_to) < LARGEST_BLOCK_SHARE * legal.size:
        return None
    inner_to = np.flatnonzero(is_inner)
    legal_first = np.argsort(~legal[:, is_inner], axis=0, kind="stable")
    first_from, second_from = legal_first[:INNER_PREDECESSORS]
    label_order = np.argsort(np.concatenate([block_to, inner_to]))
    parts = (block_from, block_to, first_from, second_from, inner_to, label_order)
    return LegalPairs(*(ops.convert_to_tensor(ids, "int32") for ids in parts))
