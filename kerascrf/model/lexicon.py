"""The lookup layers of a training corpus, and any text as the numbers that they give for it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kerascrf.data.alphabet import learn_alphabet
from kerascrf.data.codepoints import code_points
from kerascrf.data.packing import ranges
from kerascrf.data.vocabulary import learn_vocabulary
from kerascrf.layers.features import KeyLookup, TokenKeys

_CHUNK = 16384  # distinct tokens described at once, which bounds the memory


@dataclass(frozen=True)
class Text:
    """Sentences end to end. Tokens are numbered from 1, and number 0 is an empty token for empty slots."""

    lengths: np.ndarray  # [sentences]
    forms: np.ndarray  # [1 + tokens]: which distinct token stands there
    keys: np.ndarray  # [forms, features but the bigrams]
    characters: np.ndarray  # [forms, chars]: embedding rows, padded with 0

    @property
    def starts(self) -> np.ndarray:
        """bool [1 + tokens]: where a sentence starts."""
        starts = np.zeros(len(self.forms), bool)
        starts[1 + self.lengths.cumsum() - self.lengths] = True
        return starts


class Lexicon:
    """The artifacts' own layers do the work here, so training and tagging cannot see different features."""

    def __init__(self, sentences: Sequence[list[str]], features: Sequence[str], max_chars: int, limit: int) -> None:
        counts = Counter(token for sentence in sentences for token in sentence)
        self.alphabet = learn_alphabet(code_points(list(counts), max_chars), np.array(list(counts.values())))
        self.keys = TokenKeys(features, max_chars, len(self.alphabet.classes), len(self.alphabet.traits), name="keys")
        self.keys.set_weights([self.alphabet.classes, self.alphabet.traits])
        self.training_text = self.describe(sentences)
        vocabulary = learn_vocabulary(self._keys_in_context(self.training_text), limit)
        self.lookup = KeyLookup(len(vocabulary.keys), vocabulary.sizes, name="lookup")
        self.lookup.set_weights([vocabulary.keys, vocabulary.slots])

    def describe(self, sentences: Sequence[list[str]]) -> Text:
        number = {"": 0}
        forms = [0] + [number.setdefault(token, len(number)) for sentence in sentences for token in sentence]
        codes = code_points(list(number), self.keys.max_chars)
        parts = [self.keys.describe(codes[None, first : first + _CHUNK]) for first in range(0, len(codes), _CHUNK)]
        keys, characters = (np.concatenate(column, axis=1)[0] for column in zip(*parts, strict=True))
        return Text(np.array([len(sentence) for sentence in sentences]), np.array(forms, np.int32), keys, characters)

    def rows(self, text: Text) -> np.ndarray:
        """int32 [1 + tokens, features]: each token's rows of the embedding table."""
        return np.pad(self.lookup(self._keys_in_context(text)), [(1, 0), (0, 0)])

    def _keys_in_context(self, text: Text) -> np.ndarray:
        """[tokens, features], worked out on one long row with a gap after each sentence."""
        places = ranges((text.lengths + 1).cumsum() - text.lengths - 1, text.lengths)
        real, forms = np.zeros(places[-1] + 1, bool), np.zeros(places[-1] + 1, np.int32)
        real[places], forms[places] = True, text.forms[1:]
        return np.asarray(self.keys.in_context(text.keys[forms][None], real[None]))[0, places]
