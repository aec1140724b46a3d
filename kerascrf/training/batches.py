"""A text as the arrays that steps take."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kerascrf.data import packing
from kerascrf.model.lexicon import Text

STEPS_A_CALL = 32  # a call from Python costs a tenth of a step, so one call runs several


@dataclass(frozen=True)
class Chunk:
    """Steps of one shape. Each array begins with [steps, shards].

    `slots` [rows, width] holds token numbers, and `starts` and `tags` go with it; `features` adds an axis.
    `characters` and `owners` are a stream: each real token's characters, and the flat index of its slot.
    """

    arrays: dict[str, np.ndarray]
    usual: bool  # of the shape that is compiled

    @property
    def tokens(self) -> int:
        return int(np.count_nonzero(self.arrays["slots"]))


class Batcher:
    def __init__(self, layout: packing.Layout, shards: int, spelt: bool) -> None:
        self.layout, self.shards, self.spelt = layout, shards, spelt
        self.capacity = 0  # of the stream of characters; the first text decides it

    def group(self, text: Text, rng: np.random.Generator) -> list[np.ndarray]:
        """Every sentence once, in a random order, as token numbers [steps, shards, rows, width] for each chunk."""
        load = self._sizes(text)[text.forms]
        groups = [packing.deal(steps, self.shards) for steps in packing.pack(text.lengths, load, self.layout, rng)]
        self.capacity = self.capacity or int(1.03 * load[groups[0]].sum(axis=(2, 3)).max()) + 1
        chunks = [steps[i : i + STEPS_A_CALL] for steps in groups for i in range(0, len(steps), STEPS_A_CALL)]
        return [chunks[i] for i in rng.permutation(len(chunks))]

    def chunks(self, text: Text, groups: list[np.ndarray], **columns: np.ndarray) -> Iterator[Chunk]:
        """Lay out each group, with `columns` of values by token number."""
        columns["starts"], form_sizes = text.starts, self._sizes(text)
        for slots in groups:
            forms = text.forms[slots].reshape(*slots.shape[:2], -1)
            sizes = form_sizes[forms]
            totals = sizes.sum(axis=2, keepdims=True)
            usual = slots.shape[3] == self.layout.width and totals.max() <= self.capacity
            used = np.arange(self.capacity if usual else max(1, totals.max())) < totals
            characters, owners = np.zeros(used.shape, np.int32), np.zeros(used.shape, np.int32)
            places = packing.ranges(forms.ravel().astype(np.int64) * text.characters.shape[1], sizes.ravel())
            characters[used] = text.characters.ravel()[places]
            owners[used] = np.repeat(np.arange(forms.size) % forms.shape[2], sizes.ravel())
            arrays = {name: column[slots] for name, column in columns.items()}
            yield Chunk(arrays | {"slots": slots, "characters": characters, "owners": owners}, bool(usual))

    def _sizes(self, text: Text) -> np.ndarray:
        return np.count_nonzero(text.characters, axis=1) * self.spelt
