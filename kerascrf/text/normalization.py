"""Text normalisation: one spelling for characters that a reader takes to be the same.

A model's metadata holds the rules, so that training, this package and the clients apply the same ones. Each character,
with the combining marks that follow it, goes through `character_map` and is then composed to Unicode's NFC.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

MOST_MARKS = 30  # on one character, as in Unicode's stream-safe text; composing more takes quadratic time
_FIRST_ASTRAL = 0x10000
_TYPOGRAPHIC = {"'": "\u2018\u2019\u201a\u201b\u02bc", '"': "\u201c\u201d\u201e\u201f", "-": "\u2010\u2011\u2012\u2212"}
_LIGATURES = "\ufb00\ufb01\ufb02\ufb03\ufb04\ufb05\ufb06"
_INVISIBLE = (
    "\xad\u034f\u2060\u2061\u2062\u2063\u2064\ufeff"  # the soft hyphen and the word joiners
    "\u200c\u200d\ufe0e\ufe0f"  # these choose a glyph
    "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"  # these set the direction
)
# No marks, yet they belong to the character before: Korean vowels and finals, the joiner and half-width dakuten.
_OTHER_MARKS = r"\u1160-\u11ff\u200d\uff9e\uff9f"
# Beside Chinese, these tell where words and sentences end, which their ASCII forms would not.
_CHINESE_PUNCTUATION = "‘’“”！（），：；？"


def narrow(character: str) -> str:
    """Give the ordinary form of a full-width or half-width character, and any other character as it is."""
    form, _, code = unicodedata.decomposition(character).partition(" ")
    return chr(int(code, 16)) if form in ("<wide>", "<narrow>") else character


@cache
def equivalents() -> dict[str, str]:
    """Map each character that has a plainer equivalent to it. That of an invisible character is empty."""
    widths = {character: narrow(character) for character in map(chr, range(0xFF01, 0xFFEF))}
    return (
        {character: plain for character, plain in widths.items() if plain != character}
        | {character: plain for plain, characters in _TYPOGRAPHIC.items() for character in characters}
        | {ligature: unicodedata.normalize("NFKC", ligature) for ligature in _LIGATURES}
        | dict.fromkeys(_INVISIBLE, "")
    )


def normalization_rules(chinese_punctuation: bool) -> dict[str, Any]:
    """Give the metadata that tells how a model's text is normalised.

    Args:
        chinese_punctuation: leave the punctuation of Chinese and Japanese as it is, for the splitter to see.
    """
    kept = _CHINESE_PUNCTUATION if chinese_punctuation else ""
    character_map = {character: plain for character, plain in equivalents().items() if character not in kept}
    return {"character_map": character_map, "mark_pattern": f"[{_mark_ranges()}{_OTHER_MARKS}]"}


@cache
def _mark_ranges() -> str:
    """List the combining marks of the basic plane as the ranges of a character class."""
    runs = groupby(range(_FIRST_ASTRAL), lambda code: unicodedata.category(chr(code)).startswith("M"))
    marks = [list(codes) for is_mark, codes in runs if is_mark]
    return "".join(rf"\u{codes[0]:04x}-\u{codes[-1]:04x}" for codes in marks)


class Edit(NamedTuple):
    """A replacement that changed a text's length, and so moved the offsets after it."""

    start: int  # in the given text
    given_length: int
    normalized_length: int


class Normalizer:
    """Normalises text by the rules in a model's metadata. A model without such rules gets its text as it is."""

    def __init__(self, metadata: Mapping[str, Any]) -> None:
        self._map: dict[str, str] = dict(metadata.get("character_map", {}))
        mark = metadata.get("mark_pattern", "(?!)")
        marks = f"{mark}{{1,{MOST_MARKS}}}"
        self._cluster = re.compile(rf"[\s\S]{marks}|[^\x00-\x7f]")
        self._mapped = _any_of(self._map)
        resizing = (x for x, plain in self._map.items() if len(plain) != 1 or unicodedata.combining(plain))
        self._resizing = _any_of(resizing)
        self._normalized_cluster = lru_cache(2**14)(self._normalize_cluster)

    def __call__(self, text: str) -> str:
        """Normalise a text or a token."""
        return self.with_edits(text)[0]

    def tokens(self, tokens: Sequence[str]) -> list[str]:
        """Normalise each token of a sentence."""
        joined = "".join(tokens)
        if joined.isascii() or not (self._mapped.search(joined) or self.needs_more_than_lookup(joined)):
            return list(tokens)
        return [token if token.isascii() else self(token) for token in tokens]

    def needs_more_than_lookup(self, text: str) -> bool:
        """Tell whether normalising would do more than swap single characters, which a model's graph does itself."""
        if text.isascii() or not self._map:
            return False
        return bool(self._resizing.search(text)) or not unicodedata.is_normalized("NFC", text)

    def with_edits(self, text: str, offset: int = 0) -> tuple[str, list[Edit]]:
        """Normalise a text, and list the edits that moved offsets. Their starts count from `offset`."""
        if text.isascii():
            return text, []
        if not self.needs_more_than_lookup(text):
            return self._mapped.sub(lambda match: self._map[match[0]], text), []
        edits = []

        def substitute(match: re.Match[str]) -> str:
            normalized = self._normalized_cluster(match[0])
            if len(normalized) != len(match[0]):
                edits.append(Edit(offset + match.start(), len(match[0]), len(normalized)))
            return normalized

        return self._cluster.sub(substitute, text), edits

    def _normalize_cluster(self, cluster: str) -> str:
        mapped = "".join(self._map.get(character, character) for character in cluster)
        return unicodedata.normalize("NFC", mapped)


def given_spans(edits: Sequence[Edit], starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn non-empty spans of a normalised text into the spans of the given text that they came from.

    Within an edit, characters correspond one to one from its start, and the last normalised one takes what is left.
    """
    if not edits:
        return starts, ends
    given_starts, given_lengths, lengths = np.array([Edit(0, 0, 0), *edits]).T
    growth = lengths - given_lengths
    normalized_starts = given_starts + growth.cumsum() - growth

    def origin(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give where the character at each place starts and ends in the given text."""
        edit = normalized_starts.searchsorted(places, "right") - 1
        depth = places - normalized_starts[edit]
        within = np.minimum(depth, given_lengths[edit] - 1)
        start = given_starts[edit] + np.where(depth < lengths[edit], within, depth - growth[edit])
        is_last = depth == lengths[edit] - 1
        return start, np.where(is_last, given_starts[edit] + given_lengths[edit], start + 1)

    return origin(starts)[0], origin(ends - 1)[1]


def _any_of(characters: Iterable[str]) -> re.Pattern[str]:
    listed = re.escape("".join(characters))
    return re.compile(f"[{listed}]" if listed else "(?!)")
