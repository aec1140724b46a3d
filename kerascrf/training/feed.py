"""The input pipeline: it shuffles, augments and packs each epoch, which follows from the seed and its number alone."""

import math
from collections.abc import Iterator

import numpy as np

from kerascrf.data.tagset import Tagset
from kerascrf.layers.word_vectors import WordVectors
from kerascrf.model.lexicon import FeaturizedText, Lexicon
from kerascrf.settings import Settings
from kerascrf.text import packing
from kerascrf.text.encoded_corpus import EncodedCorpus, Examples
from kerascrf.training.augmentation import ADDED, Augmentation, PunctuationEdits
from kerascrf.training.batches import Batcher, Chunk
from kerascrf.training.losses import RDROP_PASSES
from kerascrf.training.noise import Noise
from kerascrf.training.replicas import Replicas

# Compiling takes some seconds, which a short run does not win back. A plain graph pays for each operator at each time
# step of the rows, and in decoding, whose rows are many, for each token.
MIN_COMPILED_TIME_STEPS = 16_000
MIN_COMPILED_DECODED_TOKENS = 600_000

RULED_OUT = -20.0  # a teacher's emission for a state that an added mark cannot have
FADED_EPOCHS, FADED_SHARE = (
    1 / 3,
    0.075,
)  # in this last part of the epochs, a pool that fades gives so much of its sample


class Feed:
    """Makes the chunks of each training epoch, and those of a text to decode.

    Args:
        stages: how many trainings, of about this size, the run has.
        like: another feed's batcher, whose shape of step this one takes, so that the same compiled steps serve both.

    Attributes:
        text: the training text, before any augmentation.
    """

    def __init__(
        self,
        settings: Settings,
        examples: Examples,
        tagset: Tagset,
        augmentation: Augmentation,
        lexicon: Lexicon,
        word_vectors: WordVectors | None,
        replicas: Replicas,
        stages: int = 1,
        like: Batcher | None = None,
    ) -> None:
        assert settings.batch_size and settings.epochs, "the settings must be resolved"
        self.settings, self.examples, self.augmentation = settings, examples, augmentation
        self.lexicon, self.word_vectors, self.replicas = lexicon, word_vectors, replicas
        self.text = lexicon.training_text
        self.noise = Noise(settings, lexicon, tagset, self._counts_without_copies())
        self._is_outside = np.array(tagset.states) == "O"
        self._lengths = self._punctuation(0).new_lengths(self.text.lengths, np.arange(len(self.text.forms)))
        self._with_characters = bool(settings.char_filters)
        sample, _ = next(self._blocks(0))
        if like:
            layout, compiled, stream_length = like.layout, like.compiled, like.stream_length
        else:
            lengths = self._lengths[self._sentences(0)]
            layout, stream_length = packing.plan_training(lengths, settings.batch_size), None
            time_steps = stages * settings.epochs * int(lengths.sum()) / layout.rows
            compiled = time_steps >= MIN_COMPILED_TIME_STEPS
        self.batcher = Batcher(layout, replicas, compiled, self._with_characters, sample, stream_length)

    def tokens_in(self, epoch: int) -> int:
        """Count an epoch's tokens, with augmented punctuation, which adds and drops as many in every epoch."""
        return int(self._lengths[self._sentences(epoch)].sum())

    def epoch(self, number: int, skip_tokens: int = 0) -> Iterator[Chunk]:
        """Yield chunks that hold each of the user's training sentences once, and a sample of any pools.

        Args:
            number: the epoch's, from 1.
            skip_tokens: how many of its tokens have been trained on already. Their chunks are left out.
        """
        for block, (text, token_numbers) in enumerate(self._blocks(number)):
            block_tokens = len(token_numbers) - 1
            if skip_tokens >= block_tokens:
                skip_tokens -= block_tokens
                continue
            rng = np.random.default_rng([self.settings.seed, number, 1 + block])
            targets = self._targets(token_numbers)
            text = self.noise.swap_entities(text, targets["tags"], rng)
            text = self.augmentation.recase(text, rng)
            columns = self._inputs(text) | targets
            rows = columns["features"]
            if self.settings.consistency:
                rows = np.repeat(rows[:, None], RDROP_PASSES, axis=1)
            columns["features"] = self.noise.word_dropout(rows, rng)
            columns["features"][0] = 0  # else Adam would update another row only in the steps that have empty slots
            columns["seeds"] = rng.integers(2**32, size=rows.shape[:-1], dtype=np.uint32)
            for group in self.batcher.group(text, rng):
                if skip_tokens > 0:
                    skip_tokens -= int(np.count_nonzero(group))
                else:
                    yield self.batcher.chunk(text, group, columns)

    def for_decoding(self, sentences: EncodedCorpus, tags: np.ndarray) -> list[Chunk]:
        """Make chunks to decode after each epoch: these sentences with no noise, and their `tags` by token number."""
        text = self.lexicon.featurize(sentences)
        layout = packing.plan_decoding(text.lengths)
        compiled = int(text.lengths.sum()) * (self.settings.epochs or 1) >= MIN_COMPILED_DECODED_TOKENS
        batcher = Batcher(layout, self.replicas, compiled, self._with_characters, text)
        columns = self._inputs(text) | {"tags": tags}
        return [batcher.chunk(text, group, columns) for group in batcher.group(text, np.random.default_rng(0))]

    def _counts_without_copies(self) -> np.ndarray | None:
        """Count each embedding row in the text before any pool of copies, or give None if there is no such pool.

        In the copies every ordinary word is common and every name rare, which would teach that unknown words are names.
        """
        copies = next((pool for pool in self.examples.pools if pool.is_copied), None)
        if not copies:
            return None
        counts = np.zeros(len(self.lexicon.counts))
        for block, _ in self.text.blocks(np.arange(copies.sentences.start)):
            counts += np.bincount(self.lexicon.embedding_rows(block)[1:].ravel(), minlength=len(counts))
        return np.where(counts > 0, counts, np.inf)  # what only the copies have is never dropped for being rare

    def _blocks(self, epoch: int) -> Iterator[tuple[FeaturizedText, np.ndarray]]:
        """Yield an epoch's text in blocks, shuffled and with its own punctuation, each with its tokens' numbers."""
        order = np.random.default_rng([self.settings.seed, epoch]).permutation(self._sentences(epoch))
        punctuation = self._punctuation(epoch)
        for block, token_numbers in self.text.blocks(order):
            yield punctuation.apply(block, token_numbers)

    def _sentences(self, epoch: int) -> np.ndarray:
        """Choose an epoch's sentences: the user's own, and a sample of each pool that has its spread of lengths."""
        chosen = [np.arange(self.examples.own_sentences)]
        rng = np.random.default_rng([self.settings.seed, epoch, 0, 2])
        is_late = epoch > math.ceil((1 - FADED_EPOCHS) * (self.settings.epochs or 0))
        for pool in self.examples.pools:
            shuffled = rng.permutation(pool.sentences)
            by_length = shuffled[np.argsort(self.text.lengths[shuffled], kind="stable")]
            share = pool.share * FADED_SHARE if pool.fades and is_late else pool.share
            count = math.ceil(share * len(by_length))
            chosen.append(by_length[(2 * np.arange(count) + 1) * len(by_length) // (2 * count)])  # evenly spaced
        return np.concatenate(chosen)

    def _punctuation(self, epoch: int) -> PunctuationEdits:
        rng = np.random.default_rng([self.settings.seed, epoch, 0, 1])  # a stream apart from the order's and blocks'
        return self.augmentation.draw_punctuation(rng)

    def _inputs(self, text: FeaturizedText) -> dict[str, np.ndarray]:
        """Give the network's inputs by token number."""
        columns = {"starts": text.starts, "features": self.lexicon.embedding_rows(text)}
        if self.word_vectors:
            columns["vector_rows"] = self.lexicon.vector_rows(text, self.word_vectors)
        return columns

    def _targets(self, token_numbers: np.ndarray) -> dict[str, np.ndarray]:
        """Give the tags of these tokens, any intents and any teacher's emissions. A mark that is added is O."""
        is_added = token_numbers == ADDED
        tags = self.examples.tags[token_numbers]
        tags[is_added] = self._is_outside.argmax()
        targets = {"tags": tags}
        if self.examples.intents is not None:
            targets["intents"] = np.where(is_added, 0, self.examples.intents[token_numbers])
        if self.examples.teacher_targets:
            targets["teacher_emissions"] = self.examples.teacher_targets.emissions[token_numbers]
            targets["teacher_emissions"][is_added] = np.where(self._is_outside, 0, RULED_OUT)
        return targets
