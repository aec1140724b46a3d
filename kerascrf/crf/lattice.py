"""The form in which every algorithm reads a chain: time first, with no mask, no start or end scores, and no infinity.

Each row's real tokens move to its front, which closes the holes. Each slot left over becomes a sentence of one token
that allows label 0 alone, at score 0, so it adds nothing to any sum or maximum. Start and end scores join the
emissions of a sentence's first and last token.
"""

from typing import NamedTuple

from keras import ops

from kerascrf.crf.indexing import column, following, grid, pick, previous, take
from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Tensor

# Stands for minus infinity, so that differences are never NaN. Any score below POSSIBLE has a forbidden part.
FORBIDDEN = -1e30
POSSIBLE = -1e29


class Scores(NamedTuple):
    emissions: Tensor  # [batch, tokens, labels]
    transitions: Tensor  # [labels, labels]
    start: Tensor  # [labels]
    end: Tensor  # [labels]


class Layout(NamedTuple):
    """Where each token of the batch stands in the lattice."""

    mask: Tensor  # [batch, tokens]
    slots: Tensor | None  # [batch, tokens]: each token's place in the flattened lattice, unless none moves
    sources: Tensor | None  # [tokens, batch]: each slot's place in the flattened batch
    real: Tensor  # [tokens, batch]: the slot holds a token
    joined: Tensor  # [tokens, batch]: a transition leads to this slot from the one before

    def inward(self, values: Tensor) -> Tensor:
        """From [batch, tokens, ...] to the lattice's [tokens, batch, ...]."""
        return _move(values, self.sources)

    def outward(self, values: Tensor) -> Tensor:
        """From the lattice back to [batch, tokens, ...], with 0 where masked."""
        return ops.where(self.mask[(..., *[None] * (len(values.shape) - 2))], _move(values, self.slots), 0)

    def total(self, values: Tensor) -> Tensor:
        """[batch]: the sum over each row's tokens, free of the rounding in its spare slots."""
        return ops.sum(ops.where(self.real, values, 0), 0)

    def boundaries(self) -> tuple[Tensor, Tensor]:
        """[tokens, batch, 1] each: the first and the last tokens of sentences."""
        return column(self.real & ~self.joined), column(self.real & ~following(self.joined))


class Lattice(NamedTuple):
    emissions: Tensor  # [tokens, batch, labels]
    transitions: Tensor  # [labels, labels]
    joined: Tensor  # [tokens, batch]

    def mirrored(self) -> "Lattice":
        """The lattice as a sweep from the last token to the first sees it."""
        return Lattice(self.emissions, ops.transpose(self.transitions), following(self.joined))

    def pairs(self, tags: Tensor) -> Tensor:
        """[tokens, batch]: the place in the flattened transitions of each step along the path."""
        return previous(tags) * ops.shape(self.transitions)[0] + tags

    def along(self, tags: Tensor) -> Tensor:
        """[tokens, batch]: what each token adds to the score of the path."""
        steps = take(ops.reshape(self.transitions, (-1,)), self.pairs(tags))
        return pick(self.emissions, tags) + ops.where(self.joined, steps, 0)

    def follow(self, layout: Layout, tags: Tensor) -> tuple[Tensor, Tensor]:
        """A caller's tags as a path through the lattice, and `along` it. A tag that is no label is forbidden."""
        tags = ops.where(layout.real, layout.inward(tags), 0)
        known = (tags >= 0) & (tags < ops.shape(self.transitions)[0])
        tags = ops.where(known, tags, 0)
        return tags, ops.where(known, self.along(tags), FORBIDDEN)


def arrange(scores: Scores, mask: Tensor, starts: Tensor | None) -> tuple[Lattice, Layout]:
    emissions, transitions, start, end = scores
    layout = lay_out(mask, starts)
    first, last = (ops.cast(edge, start.dtype) for edge in layout.boundaries())
    emissions = layout.inward(emissions) + first * finite(start) + last * finite(end)
    filler = ops.cast(ops.arange(ops.shape(start)[0]) > 0, start.dtype) * FORBIDDEN
    emissions = ops.where(column(layout.real), emissions, filler)
    return Lattice(finite(emissions), finite(transitions), layout.joined), layout


def score_gradients(layout: Layout, emissions: Tensor, transitions: Tensor) -> Scores:
    """The backward pass of `arrange`, from the gradients of the lattice's emissions and transitions."""
    start, end = (ops.sum(ops.where(edge, emissions, 0), (0, 1)) for edge in layout.boundaries())
    return Scores(layout.outward(emissions), transitions, start, end)


def finite(scores: Tensor) -> Tensor:
    return ops.where(scores < FORBIDDEN, FORBIDDEN, scores)


def infinite(scores: Tensor) -> Tensor:
    """With minus infinity again for whatever is forbidden."""
    return ops.where(scores < POSSIBLE, float("-inf"), scores)


def lay_out(mask: Tensor, starts: Tensor | None) -> Layout:
    slots, sources = (None, None) if current_mode().right_padded else _closing_holes(mask)
    real = _move(mask, sources)
    joined = real & previous(real)
    if starts is not None:
        sentences = _move(ops.cumsum(ops.cast(starts, "int32"), 1), sources)
        joined = joined & ops.equal(sentences, previous(sentences))
    return Layout(mask, slots, sources, real, joined)


def _closing_holes(mask: Tensor) -> tuple[Tensor, Tensor]:
    batch, tokens = ops.shape(mask)
    times = ops.arange(tokens, dtype="int32")
    seen = ops.cumsum(ops.cast(mask, "int32"), 1)
    # Masked tokens fill the row from its end, which makes the slots a permutation.
    slots = (ops.where(mask, seen, seen + (tokens - times)) - 1) * batch + column(ops.arange(batch, dtype="int32"))
    sources = ops.scatter(ops.reshape(slots, (-1, 1)), ops.reshape(grid(batch, tokens), (-1,)), (batch * tokens,))
    return slots, ops.reshape(sources, (tokens, batch))


def _move(values: Tensor, places: Tensor | None) -> Tensor:
    if places is None:
        return ops.transpose(values, (1, 0, *range(2, len(values.shape))))
    return take(ops.reshape(values, (-1, *ops.shape(values)[2:])), places)
