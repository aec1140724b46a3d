"""How well spans lie on their text, which is the evidence for how a file counts its offsets."""

import re
import unicodedata
from enum import IntEnum

from kerascrf.data.formats.annotations import AnnotatedText, Span
from kerascrf.data.tokenise import UNSPACED

# Korean joins particles to the end of a name, and Arabic and Hebrew join prepositions to its start.
_TAKES_SUFFIXES = re.compile(r"[\uac00-\ud7a3]")
_TAKES_PREFIXES = re.compile(r"[\u05d0-\u05ea\u0620-\u06d3]")
_STOPS = ".,;:!?！？："
_CHINESE_STOPS = "，。；、"  # these end no name, and without spaces they are all that shows a shifted span
_OPENING_BRACKETS = dict(zip("》）)”」』】", "《（(“「『【", strict=True))  # by the closing one

# What a Chinese or Japanese span says for inclusive ends, as rough log odds, when its end is taken as exclusive.
_IF_EMPTY = 6.0
_IF_BRACKET_LEFT_OPEN = 3.0
_IF_ENDS_AT_BOUNDARY = -4.0  # such as punctuation, which would then belong to the entity
_IF_ONE_CHARACTER = 2.3  # names have at least two
_IF_LONGER = -0.2
_IF_ONE_SHORT_OF_BOUNDARY = 0.9
_IF_FAR_FROM_BOUNDARY = -0.2


class Fit(IntEnum):
    """How a span lies on its text, from the best to the worst."""

    EXACT = 0
    UNTIDY = 1  # it takes in white space or a full stop, as a hasty selection does
    CUTS_WORD = 2  # or otherwise misses the edges of words
    MISQUOTED = 3
    EMPTY = 4
    OUTSIDE = 5


def fits(record: AnnotatedText, spans: list[Span]) -> list[Fit]:
    """Judge spans in code points: by the text that they quote, or else by the words of the record."""
    text = record.text
    token_edges = {edge for token in record.tokens for edge in token}
    return [_fit(text, span, token_edges) for span in spans]


def _fit(text: str, span: Span, token_edges: set[int]) -> Fit:
    start, end = span.start, span.end
    if start < 0 or not 0 <= end <= len(text):
        return Fit.OUTSIDE
    if start >= end:
        return Fit.EMPTY
    covered = text[start:end]
    if span.quoted:
        return Fit.EXACT if covered == span.quoted or _same_words(covered, span.quoted) else Fit.MISQUOTED
    if start not in token_edges and starts_inside_word(text, start):
        return Fit.CUTS_WORD
    if end not in token_edges and ends_inside_word(text, end):
        return Fit.CUTS_WORD
    if covered != covered.strip():
        return Fit.CUTS_WORD if covered.isspace() else Fit.UNTIDY
    if covered[-1] in _CHINESE_STOPS and len(covered) > 1:
        return Fit.CUTS_WORD
    if token_edges and not token_edges >= {start, end} and UNSPACED.match(covered):
        return Fit.CUTS_WORD
    return Fit.UNTIDY if covered[-1] in _STOPS else Fit.EXACT


def _same_words(covered: str, quoted: str) -> bool:
    # Label Studio writes a line break in a span's text as a backslash and an n.
    return covered.split() in (quoted.split(), quoted.replace("\\n", "\n").split())


def starts_inside_word(text: str, start: int) -> bool:
    """Tell whether a span that starts here cuts a word, other than after a prefix of Arabic or Hebrew."""
    return _inside_word(text, start) and not _TAKES_PREFIXES.match(text, start)


def ends_inside_word(text: str, end: int) -> bool:
    """Tell whether a span that ends here cuts a word, other than before a Korean particle."""
    return _inside_word(text, end) and not _TAKES_SUFFIXES.match(text, end)


def _inside_word(text: str, offset: int) -> bool:
    """Tell whether the offset parts two digits, or two letters of a script that puts spaces between its words."""
    around = text[offset - 1 : offset + 1] if offset else ""
    if len(around) < 2 or not (around.isdecimal() or (_is_letter(around[0]) and _is_letter(around[1]))):
        return False
    starts_new_word = around[0].islower() and around[1].isupper()
    return not starts_new_word and not UNSPACED.search(around)


def _is_letter(character: str) -> bool:
    """Tell whether a character is a letter, or a mark such as a Hindi vowel sign but no variation selector."""
    return unicodedata.category(character)[0] in "LM" and character != "\ufe0f"


def is_scrambled(text: str, span: Span) -> bool:
    """Tell whether a span that cuts a word also runs over a space, as 'ira Tolan l' does and no part of a word."""
    covered = text[span.start : span.end]
    has_space = any(map(str.isspace, covered))
    return has_space and (starts_inside_word(text, span.start) or covered[0].isspace())


def log_odds_of_inclusive_ends(records: list[AnnotatedText]) -> float:
    """Weigh the signs that spans in Chinese or Japanese, which have no spaces to go by, stop one character short.

    Spans count once for each character that follows them, so that a phrase which is often repeated decides nothing.
    """
    by_next_character: dict[str, float] = {}
    certain = 0.0
    for record in records:
        text = record.text
        for span in record.spans:
            last = max(span.start, span.end - 1)
            if span.quoted or not 0 <= last < len(text) or not UNSPACED.match(text, last):
                continue
            if span.start == span.end:
                certain += _IF_EMPTY
            elif _leaves_bracket_open(text, span):
                certain += _IF_BRACKET_LEFT_OPEN
            elif _is_boundary(text, span.end):
                certain += _IF_ENDS_AT_BOUNDARY if not text[span.end : span.end + 1].isalnum() else _IF_LONGER
            else:
                odds = _IF_ONE_CHARACTER if span.end - span.start == 1 else _IF_LONGER
                odds += _IF_ONE_SHORT_OF_BOUNDARY if _is_boundary(text, span.end + 1) else _IF_FAR_FROM_BOUNDARY
                by_next_character.setdefault(text[span.end], odds)
    return certain + sum(by_next_character.values())


def _leaves_bracket_open(text: str, span: Span) -> bool:
    """Tell whether the span stops just before the bracket that closes one within it, as in 《红楼梦."""
    opening = _OPENING_BRACKETS.get(text[span.end : span.end + 1])
    return bool(opening and opening in text[span.start : span.end])


def _is_boundary(text: str, offset: int) -> bool:
    """Tell whether the text ends here, or goes on with punctuation or in another script."""
    return offset >= len(text) or not text[offset].isalpha() or _script(text[offset - 1]) != _script(text[offset])


def _script(character: str) -> str:
    return unicodedata.name(character, "")[:3]
