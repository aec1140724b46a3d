"""The form in which every algorithm reads a chain: time first, with no mask, no start or end scores, and no infinity.

A lattice has one slot for each position of the batch. Each row's real tokens move to its first slots, which closes the
holes in its mask. Each slot left over becomes a sentence of one token that allows label 0 alone, at score 0, so it
adds nothing to any sum or maximum. Start and end scores join the emissions of a sentence's first and last token.
"""

from typing import NamedTuple

from keras import ops

from kerascrf.crf.indexing import column, following, grid, pick, previous, take
from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Tensor

# Stands for minus infinity, so that differences are never NaN.
FORBIDDEN = -1e30
# Any sum of scores below this has a forbidden term.
LOWEST_ALLOWED = -1e29


class ChainScores(NamedTuple):
    """The four kinds of score that a path sums, or their gradients."""

    emissions: Tensor  # [batch, tokens, labels]
    transitions: Tensor  # [labels, labels]
    start: Tensor  # [labels]
    end: Tensor  # [labels]


class SlotMap(NamedTuple):
    """The slot of the lattice in which each token of the batch stands."""

    mask: Tensor  # [batch, tokens]
    slot_of_token: Tensor | None  # [batch, tokens]: an index into the flattened lattice; None if no token moves
    token_of_slot: Tensor | None  # [tokens, batch]: an index into the flattened batch; None likewise
    real: Tensor  # [tokens, batch]: the slot holds a token
    joined: Tensor  # [tokens, batch]: a transition leads to this slot from the one before

    def to_lattice(self, values: Tensor) -> Tensor:
        """Move values from [batch, tokens, ...] to the lattice's [tokens, batch, ...]."""
        return _move(values, self.token_of_slot)

    def to_batch(self, values: Tensor) -> Tensor:
        """Move values from the lattice back to [batch, tokens, ...], with 0 where masked."""
        new_axes = [None] * (len(values.shape) - 2)
        return ops.where(self.mask[(..., *new_axes)], _move(values, self.slot_of_token), 0)

    def sum_over_tokens(self, values: Tensor) -> Tensor:
        """Sum [tokens, batch] to [batch] over the real slots alone, since the others may hold rounding errors."""
        return ops.sum(ops.where(self.real, values, 0), 0)

    def boundaries(self) -> tuple[Tensor, Tensor]:
        """Flag the first tokens of sentences, and the last ones: bool [tokens, batch, 1] each."""
        first = self.real & ~self.joined
        last = self.real & ~following(self.joined)
        return column(first), column(last)


class Lattice(NamedTuple):
    """The scores of a chain, as the module's docstring describes them."""

    emissions: Tensor  # [tokens, batch, labels]
    transitions: Tensor  # [labels, labels]
    joined: Tensor  # [tokens, batch]: a transition leads to this slot from the one before

    def mirrored(self) -> "Lattice":
        """Return the lattice as a sweep from the last token to the first sees it."""
        return Lattice(self.emissions, ops.transpose(self.transitions), following(self.joined))

    def transition_ids(self, tags: Tensor) -> Tensor:
        """Index the flattened transitions with the step into each tag of a path: [tokens, batch]."""
        labels = ops.shape(self.transitions)[0]
        return previous(tags) * labels + tags

    def token_scores(self, tags: Tensor) -> Tensor:
        """Return what each token adds to the score of a path, its emission and its transition: [tokens, batch]."""
        transitions = take(ops.reshape(self.transitions, (-1,)), self.transition_ids(tags))
        return pick(self.emissions, tags) + ops.where(self.joined, transitions, 0)

    def read_path(self, slots: SlotMap, tags: Tensor) -> tuple[Tensor, Tensor]:
        """Turn a caller's tags [batch, tokens] into a path [tokens, batch], and return it with its `token_scores`.

        A tag that is no label scores `FORBIDDEN`.
        """
        tags = ops.where(slots.real, slots.to_lattice(tags), 0)
        is_label = (tags >= 0) & (tags < ops.shape(self.transitions)[0])
        tags = ops.where(is_label, tags, 0)
        return tags, ops.where(is_label, self.token_scores(tags), FORBIDDEN)


def build_lattice(scores: ChainScores, mask: Tensor, starts: Tensor | None) -> tuple[Lattice, SlotMap]:
    """Lay a chain's scores out as a lattice.

    Args:
        scores: the chain's scores, which may hold minus infinity.
        mask: bool [batch, tokens].
        starts: bool [batch, tokens], true where a sentence starts, or None if each row is one sentence.

    Returns:
        The lattice, and the map between its slots and the batch.
    """
    emissions, transitions, start, end = scores
    slots = map_slots(mask, starts)
    dtype, labels = start.dtype, ops.shape(start)[0]
    first, last = (ops.cast(flags, dtype) for flags in slots.boundaries())
    emissions = slots.to_lattice(emissions) + first * to_finite(start) + last * to_finite(end)
    only_label_0 = ops.cast(ops.arange(labels) > 0, dtype) * FORBIDDEN
    emissions = ops.where(column(slots.real), emissions, only_label_0)
    return Lattice(to_finite(emissions), to_finite(transitions), slots.joined), slots


def score_gradients(slots: SlotMap, d_emissions: Tensor, d_transitions: Tensor) -> ChainScores:
    """Turn the gradients of a lattice into those of the chain's scores: the backward pass of `build_lattice`."""
    d_start, d_end = (ops.sum(ops.where(flags, d_emissions, 0), (0, 1)) for flags in slots.boundaries())
    return ChainScores(slots.to_batch(d_emissions), d_transitions, d_start, d_end)


def to_finite(scores: Tensor) -> Tensor:
    """Replace minus infinity with `FORBIDDEN`."""
    return ops.where(scores < FORBIDDEN, FORBIDDEN, scores)


def to_infinite(scores: Tensor) -> Tensor:
    """Replace whatever is forbidden with minus infinity."""
    return ops.where(scores < LOWEST_ALLOWED, float("-inf"), scores)


def map_slots(mask: Tensor, starts: Tensor | None = None) -> SlotMap:
    """Give each token a slot, so that a row's real tokens come first, in order and without holes.

    Args:
        mask: bool [batch, tokens].
        starts: bool [batch, tokens], true where a sentence starts, or None if each row is one sentence.

    Returns:
        The map, which also moves any other values to time first and back.
    """
    slot_of_token, token_of_slot = (None, None) if current_mode().right_padded else _close_holes(mask)
    real = _move(mask, token_of_slot)
    joined = real & previous(real)
    if starts is not None:
        sentence_ids = _move(ops.cumsum(ops.cast(starts, "int32"), 1), token_of_slot)
        joined = joined & ops.equal(sentence_ids, previous(sentence_ids))
    return SlotMap(mask, slot_of_token, token_of_slot, real, joined)


def _close_holes(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Compute `SlotMap.slot_of_token`, and its inverse `token_of_slot`."""
    batch, tokens = ops.shape(mask)
    positions = ops.arange(tokens, dtype="int32")
    real_so_far = ops.cumsum(ops.cast(mask, "int32"), 1)
    # Masked tokens fill the row from its end, which makes the slots a permutation.
    times = ops.where(mask, real_so_far, real_so_far + (tokens - positions)) - 1
    slot_of_token = times * batch + column(ops.arange(batch, dtype="int32"))
    token_ids = ops.reshape(grid(batch, tokens), (-1,))
    token_of_slot = ops.scatter(ops.reshape(slot_of_token, (-1, 1)), token_ids, (batch * tokens,))
    return slot_of_token, ops.reshape(token_of_slot, (tokens, batch))


def _move(values: Tensor, sources: Tensor | None) -> Tensor:
    """Gather `sources` from the first two axes of `values`, flattened. Without sources, swap those two axes."""
    if sources is None:
        return ops.transpose(values, (1, 0, *range(2, len(values.shape))))
    flat = ops.reshape(values, (-1, *ops.shape(values)[2:]))
    return take(flat, sources)
