"""The chunks of an epoch, and of the dev text. An epoch follows from the seed and its number alone."""

from collections.abc import Iterator
from itertools import starmap

import numpy as np

from kerascrf.data.tagset import Tagset
from kerascrf.model.lexicon import Lexicon, Text
from kerascrf.model.pretrained import Pretrained
from kerascrf.settings import Settings
from kerascrf.text import packing
from kerascrf.text.encoded_corpus import EncodedCorpus, Examples
from kerascrf.training.augmentation import ADDED, Augmentation, Punctuation
from kerascrf.training.batches import Batcher, Chunk
from kerascrf.training.noise import Noise
from kerascrf.training.replicas import Replicas

RULED_OUT = -20.0  # a teacher's emission for a state that an added mark cannot have


class Feed:
    def __init__(
        self,
        settings: Settings,
        examples: Examples,
        tagset: Tagset,
        augmentation: Augmentation,
        lexicon: Lexicon,
        vectors: Pretrained | None,
        replicas: Replicas,
    ) -> None:
        assert settings.batch_size, "the settings must be resolved"
        self.seed, self.examples, self.lexicon, self.vectors = settings.seed, examples, lexicon, vectors
        self.replicas, self.spelt, self.twice = replicas, bool(settings.char_filters), settings.consistency
        self.text, self.augmentation = lexicon.training_text, augmentation
        self.is_outside = np.array(tagset.states) == "O"
        lengths = self._punctuation(0).lengths(self.text.lengths, np.arange(len(self.text.forms)))
        self.tokens = int(lengths.sum())  # in any epoch
        self.noise = Noise(settings, lexicon, tagset)
        layout = packing.plan(lengths, settings.batch_size, replicas.packed)
        self.batcher = Batcher(layout, replicas, self.spelt, next(self._blocks(0))[0])

    def epoch(self, number: int, done: int = 0) -> Iterator[Chunk]:
        """Every sentence once, less the chunks that hold the first `done` tokens."""
        for block, (text, numbers) in enumerate(self._blocks(number)):
            if done >= len(numbers) - 1:
                done -= len(numbers) - 1
                continue
            rng = np.random.default_rng([self.seed, number, 1 + block])
            tags = self.examples.tags[numbers]
            tags[numbers == ADDED] = self.is_outside.argmax()
            text = self.augmentation.recased(self.noise.swapped(text, tags, rng), rng)
            columns = self._columns(text) | {"tags": tags}
            rows = np.repeat(columns["features"][:, None], 2, 1) if self.twice else columns["features"]
            columns["features"] = self.noise.hidden(rows, rng)
            columns["seeds"] = rng.integers(2**32, size=rows.shape[:-1], dtype=np.uint32)
            if self.examples.lesson:
                columns["lesson"] = self.examples.lesson.emissions[numbers]
                columns["lesson"][numbers == ADDED] = np.where(self.is_outside, 0, RULED_OUT)
            for group in self.batcher.group(text, rng):
                if done > 0:
                    done -= int(np.count_nonzero(group))
                else:
                    yield self.batcher.chunk(text, group, columns)

    def for_decoding(self, sentences: EncodedCorpus) -> list[Chunk]:
        text = self.lexicon.describe(sentences)
        batcher = Batcher(packing.plan_decoding(text.lengths, self.replicas.packed), self.replicas, self.spelt, text)
        columns = self._columns(text)
        return [batcher.chunk(text, group, columns) for group in batcher.group(text, np.random.default_rng(0))]

    def _blocks(self, epoch: int) -> Iterator[tuple[Text, np.ndarray]]:
        """Yield an epoch's text in parts, shuffled and with its own punctuation, each with its tokens' numbers."""
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.text.lengths))
        return starmap(self._punctuation(epoch).apply, self.text.blocks(order))

    def _punctuation(self, epoch: int) -> Punctuation:
        return self.augmentation.punctuation(np.random.default_rng([self.seed, epoch, 0, 1]))

    def _columns(self, text: Text) -> dict[str, np.ndarray]:
        columns = {"starts": text.starts, "features": self.lexicon.rows(text)}
        return columns | ({"vectors": self.vectors.rows(self.lexicon, text)} if self.vectors else {})
