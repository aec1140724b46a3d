"""Folding text so that names match whatever their case, width and invisible characters, with offsets and boundaries.

Each character is folded on its own, to NFD, so a table of lengths maps the offsets of the two texts.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from kerascrf.data.tokenise import UNSPACED
from kerascrf.text.codepoints import REPLACEMENT_CHARACTER
from kerascrf.text.normalization import MOST_MARKS, equivalents
from kerascrf.text.tokens import edges

_ZERO_WIDTH_SPACE = "\u200b"  # invisible, and yet it parts words
_TURKISH_I = str.maketrans("İı", "ii")  # I is the capital of i in English, and of ı in Turkish
_OTHER_UNSPACED = re.compile(r"[\u0f00-\u109f\u1780-\u17ff\u3100-\u312f]")  # Tibetan, Burmese, Khmer and Bopomofo
_HANGUL_INITIAL, _HANGUL_VOWEL_OR_FINAL = re.compile(r"[\u1100-\u115f]"), re.compile(r"[\u1160-\u11ff]")
_NON_ASCII_RUN = re.compile(rf"[^\x00-\x7f]{{2,{MOST_MARKS}}}")
_INSIDE_WORD = re.compile(r"[.'\u2019](?:(?<=\d\.)(?=\d)|(?<=[nN][^.])(?=[tT]\b))")  # the marks in 3.5 and don't
_ASCII_SPACES = bytes(code for code in range(128) if chr(code).isspace())
_KIND_BITS = 3


class Kind(IntEnum):
    """What a character means for the boundaries of words."""

    ATTACHED = 0  # a combining mark or an invisible character, which belongs to the character before it
    SPACE = 1
    LETTER = 2  # or a digit, in a script with spaces
    HANGUL = 3  # a word starts after a space, but its particles follow without one
    UNSPACED = 4  # a letter of a script without spaces
    OTHER = 5


class _Table(dict[int, str]):
    """A table for `str.translate` that computes each character's entry when it first meets it."""

    def __init__(self, entry: Callable[[str], str]) -> None:
        self._entry = entry

    def __missing__(self, code: int) -> str:
        self[code] = entry = self._entry(chr(code))
        return entry


def _plain_character(character: str) -> str:
    """Give a character's ordinary form in NFD, which is empty for an invisible one."""
    category = unicodedata.category(character)
    if category == "Cf" or "VARIATION SELECTOR" in unicodedata.name(character, ""):
        return ""
    if category == "Cs" or character == "\0":  # neither survives the way into a trie
        return REPLACEMENT_CHARACTER
    return unicodedata.normalize("NFD", equivalents().get(character, character))


def _key_character(character: str) -> str:
    if character.isspace():
        return ""
    return unicodedata.normalize("NFD", _plain_character(character.translate(_TURKISH_I)).casefold())


def _kind(character: str) -> Kind:
    if character.isspace() or character == _ZERO_WIDTH_SPACE:
        return Kind.SPACE
    base = _plain_character(character)[:1]
    if not base or unicodedata.category(base).startswith("M") or _HANGUL_VOWEL_OR_FINAL.match(base):
        return Kind.ATTACHED
    if not (base.isalpha() or base.isdecimal()):
        return Kind.OTHER
    if _HANGUL_INITIAL.match(base):
        return Kind.HANGUL
    return Kind.UNSPACED if UNSPACED.match(base) or _OTHER_UNSPACED.match(base) else Kind.LETTER


_PLAIN, _KEY = _Table(_plain_character), _Table(_key_character)
_KINDS = _Table(lambda character: chr(_kind(character)))
_LENGTHS_AND_KINDS = _Table(lambda character: chr(len(_key_character(character)) << _KIND_BITS | _kind(character)))


def lookup_key(text: str) -> str:
    """Fold a text's case, width and invisible characters, and drop its white space."""
    if text.isascii() and "\0" not in text:
        return text.encode().lower().translate(None, _ASCII_SPACES).decode()
    return _in_canonical_order(text.translate(_KEY))


def cased_key(text: str) -> str:
    """Fold a text as `lookup_key` does, but keep its case."""
    return "".join(_in_canonical_order(text.translate(_PLAIN)).split())


def kind_of(character: str) -> Kind:
    """Tell what a character means for the boundaries of words."""
    return Kind(ord(_KINDS[ord(character)]))


def _in_canonical_order(text: str) -> str:
    """Sort the combining marks on each character of a decomposed text. No character moves past a base."""
    if unicodedata.is_normalized("NFD", text):
        return text
    return _NON_ASCII_RUN.sub(lambda run: unicodedata.normalize("NFD", run[0]), text)


@dataclass(frozen=True)
class FoldedText:
    """A text's lookup key, with the places in it where a name may start and end.

    Attributes:
        key: the `lookup_key` of the whole text.
        places: [characters + 1], the offset in `key` of each offset in the text.
        starts: the offsets in the text at which a word starts, in order.
        ends: those at which one ends.
    """

    key: str
    places: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, text: str, has_spaced_words: bool = False) -> "FoldedText":
        """Fold a text.

        Args:
            text: any.
            has_spaced_words: whether a segmenter has put spaces between its Chinese words too. Otherwise a word may
                start and end at every character of a script without spaces.
        """
        entries = np.frombuffer(text.translate(_LENGTHS_AND_KINDS).encode("latin-1"), np.uint8)
        lengths, kinds = entries >> _KIND_BITS, entries & (2**_KIND_BITS - 1)
        if inside_words := [mark.start() for mark in _INSIDE_WORD.finditer(text)]:
            kinds[inside_words] = Kind.LETTER.value

        [bases] = kinds.nonzero()  # all but the attached characters
        kinds = kinds[bases]
        # For each base but the first: whether it goes on with the run of letters before it.
        in_run = (kinds[1:] == kinds[:-1]) & (kinds[1:] != Kind.OTHER.value)
        if not has_spaced_words:
            in_run &= kinds[1:] != Kind.UNSPACED.value
        may_start = kinds != Kind.SPACE.value
        may_end = may_start.copy()
        may_start[1:] &= ~in_run
        may_end[:-1] &= ~in_run | (kinds[1:] == Kind.HANGUL.value)
        base_ends = np.concatenate([bases, [len(text)]])[1:]
        return cls(lookup_key(text), edges(lengths), bases[may_start], base_ends[may_end])
