"""What the network knows of each character: how it folds, what kind it is, and which embedding it has."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kerascrf.text.normalization import equivalents, narrow

KINDS = "XxC0.$"  # upper case, lower case, a letter without case, digit, punctuation, anything else
_KIND_OF_CATEGORY = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "0", "L": "C", "M": "C", "P": "."}
_BASIC_PLANE = 0x10000
_STRANGER = "\U0010ffff"  # stands for every character that is not known


@dataclass(frozen=True)
class Folding:
    """Which characters a model takes for the same."""

    typography: bool = True  # all kinds of quotes, of hyphens and of spaces; otherwise only the widths
    digits: bool = True  # in a word's key

    def __call__(self, text: str) -> str:
        """Give the text as a word's key sees it: plain, in lower case, and perhaps with 0 for every digit."""
        return "".join([_fold(character, self.typography, self.digits) for character in text])


@dataclass(frozen=True)
class Alphabet:
    """Characters that the network cannot tell apart share a class, so that the table of code points stays small."""

    classes: np.ndarray  # [code points]; the last entry stands for all beyond it
    traits: np.ndarray  # [classes, 3]: the folded character, the shape, and the embedding row; all 0 for padding

    @property
    def rows(self) -> int:
        return int(self.traits[:, 2].max()) + 1


def learn_alphabet(
    codes: np.ndarray, counts: np.ndarray, fold: Folding, more: str = "", earlier: Alphabet | None = None
) -> Alphabet:
    """The alphabet of distinct tokens `codes` [tokens, chars], which occur `counts` times each.

    Characters seen once share the embedding of their kind with those never seen, which is how that one gets trained.
    Keys also tell `more` characters apart. What an `earlier` alphabet knows keeps its keys and its embedding rows.
    """
    inherited = earlier.traits[earlier.classes[:-1]] if earlier else np.zeros((1, 3), int)
    size = max(_BASIC_PLANE, len(inherited), ord(max(more, default="\0")) + 1)
    seen = np.bincount(codes.ravel(), np.repeat(counts, codes.shape[1]), size)
    characters = [_plain(chr(code), fold.typography) for code in range(len(seen))] + [_STRANGER]
    seen = np.bincount([ord(character) for character in characters[1:-1]], seen[1:])
    rows = {characters[code]: inherited[code, 2] for code in np.flatnonzero(inherited[:, 2] > len(KINDS))}
    for code in np.flatnonzero(seen > 1):
        rows.setdefault(chr(code), 1 + len(KINDS) + len(rows))
    told_apart = np.flatnonzero(~np.isin(inherited[:, 0], (0, _scatter(_STRANGER))))
    known = set(fold("".join(map(chr, [*np.flatnonzero(seen), *told_apart])) + more))
    classes = {(0, 0, 0): 0}
    table = [0]
    for character in characters[1:]:
        kind, folded = _kind(character), fold(character)
        shape = character if kind in ".$" and folded in known else kind
        traits = (
            _scatter(folded if folded in known else _STRANGER),
            _scatter(shape),
            rows.get(character, 1 + KINDS.index(kind)),
        )
        table.append(classes.setdefault(traits, len(classes)))
    return Alphabet(np.array(table, np.int32), np.array(list(classes), np.int32))


def _plain(character: str, typography: bool) -> str:
    """Give the one character that stands for all the equivalents of this one."""
    if not typography:
        return narrow(character)
    plain = " " if character.isspace() else equivalents().get(character, character)
    return plain if len(plain) == 1 else character


@lru_cache(maxsize=2**14)
def _fold(character: str, typography: bool, digits: bool) -> str:
    return "0" if digits and character.isdecimal() else _plain(character, typography).lower()[0]


def _kind(character: str) -> str:
    category = unicodedata.category(character)
    return _KIND_OF_CATEGORY.get(category) or _KIND_OF_CATEGORY.get(category[0], "$")


def _scatter(character: str) -> int:
    """A 21-bit number of the character's own, far from its neighbours', so that sums of them seldom collide."""
    return ord(character) * 0x9E3779B1 % 2097143
