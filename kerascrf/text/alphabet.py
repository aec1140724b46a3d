"""The character table of a model: each code point's folded form, its shape and its embedding row."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kerascrf.text.normalization import equivalents, narrow

KINDS = "XxC0.$"  # upper case, lower case, a letter without case, digit, punctuation, anything else
_KIND_OF_CATEGORY = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "0", "L": "C", "M": "C", "P": "."}
_KINDS_THAT_ARE_THEIR_OWN_SHAPE = ".$"  # the shape of "U.S-1" is "X.X-0"
_FIRST_OWN_ROW = 1 + len(KINDS)  # of the embedding, after padding and one row for each kind
_FOLDED, _SHAPE, _EMBEDDING_ROW = range(3)  # the columns of `Alphabet.traits`
_HASH_MULTIPLIER = 0x9E3779B1  # 2**32 over the golden ratio
_HASH_MODULUS = 2097143  # the largest prime below 2**21
_BASIC_PLANE = 0x10000
_UNKNOWN_CHARACTER = "\U0010ffff"  # stands for every character that is not known


@dataclass(frozen=True)
class Folding:
    """Case folding and its like: which characters a model takes for the same."""

    typography: bool = True  # all kinds of quotes, of hyphens and of spaces; otherwise only the widths
    digits: bool = True  # in a word's key

    def __call__(self, text: str) -> str:
        """Give the text as a word's key sees it: plain, in lower case, and perhaps with 0 for every digit."""
        return "".join([_fold_character(character, self.typography, self.digits) for character in text])


@dataclass(frozen=True)
class Alphabet:
    """A lookup table from code points to what the network knows of them.

    Characters that the network cannot tell apart share a class, so that the table stays small.
    """

    classes: np.ndarray  # [code points]; the last entry stands for all beyond it
    traits: np.ndarray  # [classes, 3]: the folded character, the shape, and the embedding row; all 0 for padding

    @property
    def rows(self) -> int:
        """The number of rows that the character embedding needs."""
        return int(self.traits[:, _EMBEDDING_ROW].max()) + 1


def learn_alphabet(
    codes: np.ndarray, counts: np.ndarray, folding: Folding, more: str = "", earlier: Alphabet | None = None
) -> Alphabet:
    """Build the character table of a training text.

    Characters seen once share the embedding of their kind with those never seen, which is how that one gets trained.

    Args:
        codes: int [tokens, chars], the code points of the distinct tokens, padded with 0.
        counts: [tokens], how often each occurs.
        folding: which characters are the same in a word's key.
        more: further characters that keys must tell apart, such as those of pretrained vectors.
        earlier: the alphabet of a model to start from. What it knows keeps its keys and its embedding rows.
    """
    inherited = earlier.traits[earlier.classes[:-1]] if earlier else np.zeros((1, 3), int)  # [code points, 3]
    size = max(_BASIC_PLANE, len(inherited), ord(max(more, default="\0")) + 1)
    code_counts = np.bincount(codes.ravel(), np.repeat(counts, codes.shape[1]), size)
    canonical = [_canonical_character(chr(code), folding.typography) for code in range(len(code_counts))]
    canonical_counts = np.bincount([ord(character) for character in canonical[1:]], code_counts[1:])

    inherited_rows = inherited[:, _EMBEDDING_ROW]
    own_rows = {canonical[code]: inherited_rows[code] for code in np.flatnonzero(inherited_rows >= _FIRST_OWN_ROW)}
    for code in np.flatnonzero(canonical_counts > 1):
        own_rows.setdefault(chr(code), _FIRST_OWN_ROW + len(own_rows))

    was_known = ~np.isin(inherited[:, _FOLDED], (0, _hash_character(_UNKNOWN_CHARACTER)))
    known_codes = [*np.flatnonzero(canonical_counts), *np.flatnonzero(was_known)]
    known = set(folding("".join(map(chr, known_codes)) + more))

    class_of_traits = {(0, 0, 0): 0}
    classes = [0]
    for character in [*canonical[1:], _UNKNOWN_CHARACTER]:
        kind = _kind(character)
        folded = folding(character)
        shape = character if kind in _KINDS_THAT_ARE_THEIR_OWN_SHAPE and folded in known else kind
        traits = (
            _hash_character(folded if folded in known else _UNKNOWN_CHARACTER),
            _hash_character(shape),
            own_rows.get(character, 1 + KINDS.index(kind)),
        )
        classes.append(class_of_traits.setdefault(traits, len(class_of_traits)))
    return Alphabet(np.array(classes, np.int32), np.array(list(class_of_traits), np.int32))


def _canonical_character(character: str, typography: bool) -> str:
    """Give the one character that stands for all the equivalents of this one."""
    if not typography:
        return narrow(character)
    plain = " " if character.isspace() else equivalents().get(character, character)
    return plain if len(plain) == 1 else character


@lru_cache(maxsize=2**14)
def _fold_character(character: str, typography: bool, digits: bool) -> str:
    return "0" if digits and character.isdecimal() else _canonical_character(character, typography).lower()[0]


def _kind(character: str) -> str:
    """Classify a character as one of `KINDS`."""
    category = unicodedata.category(character)
    return _KIND_OF_CATEGORY.get(category) or _KIND_OF_CATEGORY.get(category[0], "$")


def _hash_character(character: str) -> int:
    """Hash a character to 21 bits of its own, far from its neighbours', so that sums of them seldom collide."""
    return ord(character) * _HASH_MULTIPLIER % _HASH_MODULUS
