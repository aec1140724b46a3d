"""What keeps the network from learning its corpus by heart: swapped entities, hidden features, and dropout."""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from kerascrf.crf.scan import Tensor
from kerascrf.data.tagset import Tagset
from kerascrf.model.lexicon import Lexicon, Text
from kerascrf.settings import BIGRAMS, Settings
from kerascrf.text.packing import ranges


class Noise:
    """Gives each epoch its own version of the training text. The tags stay as they are."""

    def __init__(self, settings: Settings, lexicon: Lexicon, tagset: Tagset) -> None:
        self.swap = (settings.swap_entities or 0.0) * (tagset.scheme != "plain")
        self.hide = (settings.rare_dropout / (settings.rare_dropout + lexicon.counts)).astype(np.float32)  # by row
        least = {"word": settings.word_dropout} | dict.fromkeys(BIGRAMS, settings.bigram_dropout)
        self.least = np.array([least.get(name, 0) for name in lexicon.keys.features], np.float32)
        self.opens, self.closes = (
            np.array([state[0] in prefixes for state in tagset.states] + [False]) for prefixes in ("BS", "ES")
        )

    def swapped(self, text: Text, tags: np.ndarray, rng: np.random.Generator) -> Text:
        """The text with some entities swapped for others of their type and length, all distinct ones alike."""
        states = tags.clip(max=len(self.opens) - 1)  # the rest stand in sentences with unknown labels
        firsts, lasts = (1 + np.flatnonzero(edge[states[1:]]) for edge in (self.opens, self.closes))
        if not self.swap or not len(firsts):
            return text
        lengths = lasts - firsts + 1
        kinds = lengths * len(self.opens) + states[firsts]
        terms = rng.integers(2**63, size=len(text.keys))[text.forms[ranges(firsts, lengths)]]
        names = np.add.reduceat(terms * (2 * ranges(0 * firsts, lengths) + 1), lengths.cumsum() - lengths)
        stock = np.unique(names + kinds, return_index=True)[1]
        stock = stock[np.argsort(kinds[stock], kind="stable")]
        chosen = rng.random(len(firsts)) < self.swap
        others = stock[rng.integers(*(np.searchsorted(kinds[stock], kinds[chosen], x) for x in ("left", "right")))]
        forms = text.forms.copy()
        forms[ranges(firsts[chosen], lengths[chosen])] = forms[ranges(firsts[others], lengths[chosen])]
        return replace(text, forms=forms)

    def hidden(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Rows of the embedding table [..., features], with some taken for unknown."""
        hidden = rng.random(rows.shape, np.float32) < np.maximum(self.hide[rows], self.least)
        return np.where(hidden, np.arange(rows.shape[-1], dtype=np.int32), rows)


def dropout(x: Tensor, rate: float, seeds: Tensor, place: int) -> Tensor:
    """Dropout of [batch, tokens, features] by a hash of each token's seed, so any number of replicas drops alike.

    Each `place` in the network drops on its own. The hash fuses with its neighbours under XLA, whose own generator
    is slow on a CPU.
    """
    if not rate:
        return x
    columns = np.random.default_rng(place % 2**32).integers(2**32, size=x.shape[2], dtype=np.uint32)
    bits = (seeds[..., None] ^ columns) * np.uint32(0x9E3779B1)
    bits = (bits ^ tf.bitwise.right_shift(bits, 15)) * np.uint32(0x85EBCA6B)
    return x * tf.where(bits >= np.uint32(rate * 2**32), 1 / (1 - rate), 0.0)
