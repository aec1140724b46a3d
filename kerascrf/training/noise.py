"""What keeps the network from learning its corpus by heart: swapped entities, hidden features, and dropout."""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from kerascrf.data.packing import ranges
from kerascrf.data.schemes import entities
from kerascrf.data.tagset import Tagset
from kerascrf.model.lexicon import Lexicon, Text
from kerascrf.scan import Tensor
from kerascrf.settings import Settings


class Noise:
    """Gives each epoch its own version of the training text. The tags stay as they are."""

    def __init__(self, settings: Settings, lexicon: Lexicon, tagset: Tagset, tags: np.ndarray) -> None:
        self.lexicon, self.text, self.swap = lexicon, lexicon.training_text, settings.swap_entities or 0.0
        counts = np.bincount(lexicon.rows(self.text)[1:].ravel(), minlength=lexicon.lookup.keys.shape[0]).clip(1)
        self.hide = (settings.rare_dropout / (settings.rare_dropout + counts)).astype(np.float32)  # by row
        self.least = np.array([settings.word_dropout if name == "word" else 0 for name in lexicon.keys.features], "f")

        swapping = self.swap and tagset.scheme != "plain"
        spans = entities([tagset.states[tag] for tag in tags.tolist()]) if swapping else []
        pools: dict[tuple[str, int], dict[bytes, int]] = {}  # the distinct entities of each type and length
        for start, end, kind in spans:
            pools.setdefault((kind, end - start), {}).setdefault(self.text.forms[1 + start : 1 + end].tobytes(), start)
        self.stock = 1 + np.array([start for pool in pools.values() for start in pool.values()], int)
        offsets = dict(zip(pools, np.cumsum([0, *map(len, pools.values())]), strict=False))
        self.spans = np.array(  # the first token, the length, and where its pool lies in the stock
            [(1 + a, b - a, offsets[kind, b - a], len(pools[kind, b - a])) for a, b, kind in spans], int
        ).reshape(-1, 4)

    def vary(self, rng: np.random.Generator) -> tuple[Text, np.ndarray]:
        """The text with some entities swapped, and its rows of the embedding table with some taken for unknown."""
        firsts, lengths, offsets, choices = self.spans[rng.random(len(self.spans)) < self.swap].T
        forms = self.text.forms.copy()
        forms[ranges(firsts, lengths)] = forms[ranges(self.stock[offsets + rng.integers(choices)], lengths)]
        text = replace(self.text, forms=forms)
        rows = self.lexicon.rows(text)
        hidden = rng.random(rows.shape, np.float32) < np.maximum(self.hide[rows], self.least)
        return text, np.where(hidden, np.arange(rows.shape[1], dtype=np.int32), rows)


def dropout(x: Tensor, rate: float, seeds: Tensor, depth: int) -> Tensor:
    """Dropout of [batch, tokens, features] by a hash of each token's seed, so any number of replicas drops alike.

    The hash also fuses with its neighbours under XLA, whose own generator is slow on a CPU.
    """
    if not rate:
        return x
    columns = np.random.default_rng(depth).integers(2**32, size=x.shape[2], dtype=np.uint32)
    bits = (seeds[..., None] ^ columns) * np.uint32(0x9E3779B1)
    bits = (bits ^ tf.bitwise.right_shift(bits, 15)) * np.uint32(0x85EBCA6B)
    return x * tf.where(bits >= np.uint32(rate * 2**32), 1 / (1 - rate), 0.0)
