"""Laying a text out as the arrays that steps take.

Which sentences share a step does not depend on the number of replicas or cores.
"""

from dataclasses import dataclass

import numpy as np

from kerascrf.model.lexicon import FeaturizedText
from kerascrf.text import packing
from kerascrf.training.replicas import Replicas

STEPS_PER_CHUNK = 32  # a call from Python costs a tenth of a step, so one call runs several
# Room in the stream of characters, since a step that overflows it sends its chunk through the uncompiled graph.
SPARE_SHARE = 0.03
SPARE_CHARACTERS = 128  # small steps vary more: they get a third as many again, up to this


@dataclass(frozen=True)
class Chunk:
    """Consecutive steps of one shape.

    Attributes:
        arrays: each begins with the axes [steps, this worker's shards]. `slots` goes on with [rows, width], and holds
            token numbers, or 0 where empty. `characters` and `owners` go on with [characters], as `CharCNN` takes
            them. All others hold a value for each slot.
        compiled: whether it is for the compiled graph, whose one shape it then has.
        tokens: [steps], the number of tokens in each step, over all workers.
    """

    arrays: dict[str, np.ndarray]
    compiled: bool
    tokens: np.ndarray


class Batcher:
    """Packs sentences into steps, and steps into chunks.

    Args:
        layout: the rows and the width of a usual step.
        replicas: tells how many shards a step has, and which are this worker's.
        compiled: whether the steps of that layout are compiled.
        with_characters: whether the network reads the tokens' characters.
        sample: a text that decides how long the usual stream of characters is. Later texts have the same forms.
        stream_length: that length, if it is decided already.
    """

    def __init__(
        self,
        layout: packing.StepShape,
        replicas: Replicas,
        compiled: bool,
        with_characters: bool,
        sample: FeaturizedText,
        stream_length: int | None = None,
    ) -> None:
        self.layout, self.compiled = layout, compiled
        self._compiled_shards = replicas.share_out(layout)
        self._plain_shards = replicas.shards(1)  # a plain graph's time goes to its operators, which shards multiply
        self._form_sizes = np.count_nonzero(sample.characters, axis=1) * with_characters
        self.stream_length = stream_length or self._choose_stream_length(sample)

    def _choose_stream_length(self, sample: FeaturizedText) -> int:
        """Make room for the characters of the sample's fullest shard, and for some more."""
        token_sizes = self._form_sizes[sample.forms]
        steps, *_ = packing.pack(sample.lengths, token_sizes, self.layout, np.random.default_rng(0))
        shards = packing.shard_rows(steps, self._compiled_shards.total)
        fullest = int(token_sizes[shards].sum(axis=(2, 3)).max())
        spare = max(int(SPARE_SHARE * fullest), min(fullest // 3, SPARE_CHARACTERS))
        return fullest + spare + 1

    def group(self, text: FeaturizedText, rng: np.random.Generator) -> list[np.ndarray]:
        """Pack every sentence once, in a random order. Give the token numbers of each chunk, [steps, rows, width]."""
        steps_by_shape = packing.pack(text.lengths, self._form_sizes[text.forms], self.layout, rng)
        groups = [
            steps[first : first + STEPS_PER_CHUNK]
            for steps in steps_by_shape
            for first in range(0, len(steps), STEPS_PER_CHUNK)
        ]
        return [groups[index] for index in rng.permutation(len(groups))]

    def chunk(self, text: FeaturizedText, group: np.ndarray, columns: dict[str, np.ndarray]) -> Chunk:
        """Lay out this worker's shards of one result of `group`, with `columns` of values by token number."""
        compiled = self.compiled and self._has_usual_shape(text, group)
        shards = self._compiled_shards if compiled else self._plain_shards
        slots = packing.shard_rows(group, shards.total)[:, shards.own]  # [steps, shards, rows, width]
        arrays = {name: column[slots] for name, column in columns.items()}
        arrays["slots"] = slots
        forms = text.forms[slots].reshape(*slots.shape[:2], -1)
        arrays["characters"], arrays["owners"] = self._character_streams(text, forms, compiled)
        return Chunk(arrays, compiled, np.count_nonzero(group, axis=(1, 2)))

    def _has_usual_shape(self, text: FeaturizedText, group: np.ndarray) -> bool:
        """Tell whether a group fits the compiled graph. All shards decide it, since all workers must run one graph."""
        forms = text.forms[packing.shard_rows(group, self._compiled_shards.total)]
        longest_stream = self._form_sizes[forms].sum(axis=(2, 3)).max()
        return bool(group.shape[2] == self.layout.width and longest_stream <= self.stream_length)

    def _character_streams(
        self, text: FeaturizedText, forms: np.ndarray, compiled: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give `characters` and `owners` [steps, shards, characters] for `forms` [steps, shards, slots]."""
        sizes = self._form_sizes[forms]
        totals = sizes.sum(axis=2, keepdims=True)
        length = self.stream_length if compiled else max(1, totals.max())
        is_used = np.arange(length) < totals
        characters, owners = np.zeros(is_used.shape, np.int32), np.zeros(is_used.shape, np.int32)
        form_offsets = forms.ravel().astype(np.int64) * text.characters.shape[1]
        characters[is_used] = text.characters.ravel()[packing.ranges(form_offsets, sizes.ravel())]
        slot_indices = np.arange(forms.size) % forms.shape[2]
        owners[is_used] = np.repeat(slot_indices, sizes.ravel())
        return characters, owners
