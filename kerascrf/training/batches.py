"""A text as the arrays that steps take. Which sentences share a step does not depend on the number of replicas."""

from dataclasses import dataclass

import numpy as np

from kerascrf.model.lexicon import Text
from kerascrf.text import packing
from kerascrf.training.replicas import Replicas

STEPS_A_CALL = 32  # a call from Python costs a tenth of a step, so one call runs several
SPARE = 128  # characters; small steps vary much, and one that overflows sends its chunk through the slow graph


@dataclass(frozen=True)
class Chunk:
    """Steps of one shape. Each array begins with [steps, this worker's shards].

    `slots` [rows, width] holds token numbers, and `starts` and `tags` go with it; `features` adds an axis.
    `characters` and `owners` are a stream: each real token's characters, and the flat index of its slot.
    """

    arrays: dict[str, np.ndarray]
    usual: bool  # of the shape that is compiled
    tokens: np.ndarray  # [steps], of all workers


class Batcher:
    """`sample` decides how long the usual stream of characters is."""

    def __init__(self, layout: packing.Layout, replicas: Replicas, spelt: bool, sample: Text) -> None:
        self.layout, self.replicas = layout, replicas
        self.sizes = np.count_nonzero(sample.characters, axis=1) * spelt  # by form
        load = self.sizes[sample.forms]
        steps = packing.deal(packing.pack(sample.lengths, load, layout, np.random.default_rng(0))[0], replicas.shards)
        most = int(load[steps].sum(axis=(2, 3)).max())
        self.capacity = most + 1 + spelt * max(int(0.03 * most), min(most // 3, SPARE))

    def group(self, text: Text, rng: np.random.Generator) -> list[np.ndarray]:
        """Every sentence once, in a random order, as token numbers [steps, rows, width] for each chunk."""
        groups = packing.pack(text.lengths, self.sizes[text.forms], self.layout, rng)
        chunks = [steps[i : i + STEPS_A_CALL] for steps in groups for i in range(0, len(steps), STEPS_A_CALL)]
        return [chunks[i] for i in rng.permutation(len(chunks))]

    def chunk(self, text: Text, group: np.ndarray, columns: dict[str, np.ndarray]) -> Chunk:
        """Lay out a group, with `columns` of values by token number."""
        slots = packing.deal(group, self.replicas.shards)
        forms = text.forms[slots].reshape(*slots.shape[:2], -1)
        # All shards decide it, since all workers must run the same graph.
        usual = slots.shape[3] == self.layout.width and self.sizes[forms].sum(axis=2).max() <= self.capacity
        slots, forms = slots[:, self.replicas.own], forms[:, self.replicas.own]
        sizes = self.sizes[forms]
        totals = sizes.sum(axis=2, keepdims=True)
        used = np.arange(self.capacity if usual else max(1, totals.max())) < totals
        characters, owners = np.zeros(used.shape, np.int32), np.zeros(used.shape, np.int32)
        places = packing.ranges(forms.ravel().astype(np.int64) * text.characters.shape[1], sizes.ravel())
        characters[used] = text.characters.ravel()[places]
        owners[used] = np.repeat(np.arange(forms.size) % forms.shape[2], sizes.ravel())
        arrays = {name: column[slots] for name, column in columns.items()}
        arrays |= {"slots": slots, "characters": characters, "owners": owners}
        return Chunk(arrays, bool(usual), np.count_nonzero(group, axis=(1, 2)))
