"""The lookup layers of a training corpus, and any text as the numbers that they give for it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import keras
import numpy as np

from kerascrf.crf.scan import Tensor
from kerascrf.layers.features import KeyLookup, TokenKeys
from kerascrf.settings import Settings
from kerascrf.text.alphabet import Alphabet, learn_alphabet
from kerascrf.text.codepoints import code_points
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.text.packing import ranges
from kerascrf.text.vocabulary import index, most_frequent, whole

BLOCK_TOKENS = 500_000  # a large text is worked on in parts of about this size, which bounds the memory
_CHUNK = 16384  # distinct tokens described at once, likewise


@dataclass(frozen=True)
class Text:
    """The `lengths` and `forms` of `EncodedCorpus` sentences, with what each form is to the network."""

    lengths: np.ndarray
    forms: np.ndarray
    keys: np.ndarray  # [forms, features but the bigrams, 2]
    characters: np.ndarray  # [forms, chars]: embedding rows, padded with 0

    @property
    def starts(self) -> np.ndarray:
        """bool [1 + tokens]: where a sentence starts."""
        starts = np.zeros(len(self.forms), bool)
        starts[1 + self.lengths.cumsum() - self.lengths] = True
        return starts

    def blocks(self, order: np.ndarray | None = None) -> Iterator[tuple["Text", np.ndarray]]:
        """The sentences, in `order`, as texts of bounded size. With each come the numbers that its tokens have here."""
        firsts = 1 + self.lengths.cumsum() - self.lengths
        count = min(len(firsts), -(-len(self.forms) // BLOCK_TOKENS))
        for members in np.array_split(np.arange(len(firsts)) if order is None else order, count):
            numbers = np.pad(ranges(firsts[members], self.lengths[members]), (1, 0))
            yield replace(self, lengths=self.lengths[members], forms=self.forms[numbers]), numbers


class Lexicon:
    """The artifacts' own layers do the work here, so training and tagging cannot see different features.

    Args:
        more: further characters that the alphabet tells apart.
        earlier: a model to start from. Whatever it knows keeps its row.
        augmented: about how often augmentation puts each of the text's spellings into an epoch.
    """

    def __init__(
        self,
        training: EncodedCorpus,
        settings: Settings,
        more: str = "",
        earlier: keras.Model = None,
        augmented: np.ndarray | None = None,
    ) -> None:
        features, old = settings.features or (), earlier and Alphabet(*earlier.get_layer("keys").get_weights())
        augmented = np.zeros(len(training.spellings)) if augmented is None else augmented
        codes = code_points(training.spellings, settings.max_chars)
        # A character that was seen once stays one that was seen once, in whichever case.
        counts = training.counts + np.where(training.counts == 1, 0, augmented)
        self.alphabet = learn_alphabet(codes, counts, settings.folding, more, old)
        sizes = len(self.alphabet.classes), len(self.alphabet.traits)
        self.keys = TokenKeys(features, settings.max_chars, *sizes, name="keys")
        self.keys.set_weights([self.alphabet.classes, self.alphabet.traits])
        self.training_text = self.describe(training)

        parts = (whole(self.on_tokens(block, lambda keys, _: keys)[1:]) for block, _ in self.training_text.blocks())
        keys, counts = most_frequent(parts, settings.max_vocabulary)
        new_keys, new_counts = self._augmented_keys(augmented)
        room, is_new = settings.max_vocabulary - len(keys), ~np.isin(new_keys, keys)
        keys, counts = np.append(keys, new_keys[is_new][:room]), np.append(counts, new_counts[is_new][:room])
        keys, counts = keys[counts >= settings.min_count], counts[counts >= settings.min_count]
        kept = whole(earlier.get_layer("lookup").keys.numpy())[len(features) :] if earlier else keys[:0]
        listed = np.concatenate([kept, keys[~np.isin(keys, kept)]])
        self.lookup = KeyLookup.of(index(listed, len(features)), "lookup")
        self.counts = np.ones(len(features) + len(listed))  # by row
        order = np.argsort(listed)
        self.counts[len(features) + order[np.searchsorted(listed, keys, sorter=order)]] = counts

    def _augmented_keys(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the whole keys that augmentation brings more than once an epoch, such as shapes, and how often."""
        own_keys = self.training_text.keys[None]  # [1, forms, features but the bigrams, 2]
        in_context = self.keys.in_context(own_keys, np.ones(own_keys.shape[:2], bool))
        by_form = whole(np.asarray(in_context)[0, :, : own_keys.shape[2]])
        keys, places = np.unique(by_form.ravel(), return_inverse=True)
        totals = np.bincount(places, counts.repeat(by_form.shape[1]))
        return keys[totals > 1], totals[totals > 1]

    def describe(self, text: EncodedCorpus) -> Text:
        keys, characters = [], []
        for first in range(0, len(text.spellings), _CHUNK):
            codes = code_points(text.spellings[first : first + _CHUNK], self.keys.max_chars)
            found, stream, _ = self.keys.describe(codes)
            codes[codes > 0] = stream
            keys.append(found)
            characters.append(codes)
        return Text(text.lengths, text.forms, np.concatenate(keys), np.concatenate(characters))

    def rows(self, text: Text) -> np.ndarray:
        """int32 [1 + tokens, features]: each token's rows of the embedding table."""
        return self.on_tokens(text, lambda keys, _: self.lookup(keys))

    def on_tokens(self, text: Text, layer: Callable[[Tensor, Tensor], Tensor]) -> np.ndarray:
        """[1 + tokens, ...]: `layer(keys, real)`, worked out on one long row with a gap after each sentence."""
        places = ranges((text.lengths + 1).cumsum() - text.lengths - 1, text.lengths)
        real, forms = np.zeros((1, places[-1] + 1), bool), np.zeros((1, places[-1] + 1), np.int32)
        real[0, places], forms[0, places] = True, text.forms[1:]
        found = np.asarray(layer(self.keys.in_context(text.keys[forms], real), real))[0, np.pad(places, (1, 0))]
        found[0] = 0
        return found
