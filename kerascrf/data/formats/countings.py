"""The ways in which files count offsets, and how each becomes code points from 0 with an exclusive end."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from kerascrf.data.formats.annotations import AnnotatedText, Span

NOWHERE = -1  # stands for an offset that lies outside the text, or within one of its characters
_NOT_SPACE = re.compile(r"\S+")


@dataclass(frozen=True)
class Unit:
    """A unit of offsets other than the code point: the characters that do not count as one, and what they count."""

    irregular: re.Pattern[str]
    size: Callable[[str], int]


@dataclass(frozen=True)
class Counting:
    """One way in which a file may count the offsets of its spans."""

    description: str
    unit: Unit | None = None  # None for code points and for tokens
    first: int = 0  # the offset of a text's first character
    inclusive: bool = False
    tokens: bool = False

    @property
    def moves_every_span(self) -> bool:
        return bool(self.first or self.inclusive or self.tokens)


_UTF_16 = Unit(re.compile("[\U00010000-\U0010ffff]"), lambda character: 2)
_UTF_8 = Unit(re.compile(r"[^\x00-\x7f]"), lambda character: len(character.encode(errors="surrogatepass")))
_CRLF_AS_ONE = Unit(re.compile(r"\r(?=\n)"), lambda character: 0)
_LF_AS_TWO = Unit(re.compile(r"(?<!\r)\n"), lambda character: 2)

# By their names in --span-offsets. Of two that place every span alike, the earlier is named.
COUNTINGS = {
    "exclusive": Counting("code points"),
    "inclusive": Counting("code points, with inclusive ends", inclusive=True),
    "utf-16": Counting("UTF-16 units", _UTF_16),
    "utf-16-inclusive": Counting("UTF-16 units, with inclusive ends", _UTF_16, inclusive=True),
    "utf-8": Counting("UTF-8 bytes", _UTF_8),
    "crlf-as-1": Counting("code points, with CRLF as one", _CRLF_AS_ONE),
    "lf-as-2": Counting("code points, with a line feed as two", _LF_AS_TWO),
    "from-1": Counting("code points from 1", first=1),
    "from-1-inclusive": Counting("code points from 1, with inclusive ends", first=1, inclusive=True),
    "tokens": Counting("tokens", tokens=True),
    "tokens-inclusive": Counting("tokens, with inclusive ends", inclusive=True, tokens=True),
}


def to_code_points(record: AnnotatedText, counting: Counting) -> list[Span]:
    """Convert the offsets of a record's spans from this counting."""
    spans = record.spans
    if counting.first or counting.inclusive:
        start_shift, end_shift = -counting.first, counting.inclusive - counting.first
        spans = [Span(span.start + start_shift, span.end + end_shift, *span[2:]) for span in spans]
    if counting.tokens:
        return _from_tokens(record, spans)
    if counting.unit and counting.unit.irregular.search(record.text):
        return _from_units(record.text, spans, counting.unit)
    return spans


def _from_tokens(record: AnnotatedText, spans: list[Span]) -> list[Span]:
    tokens = record.tokens or [match.span() for match in _NOT_SPACE.finditer(record.text)]
    return [
        span._replace(start=tokens[span.start][0], end=tokens[span.end - 1][1])
        if 0 <= span.start < span.end <= len(tokens)
        else span._replace(start=NOWHERE)
        for span in spans
    ]


def _from_units(text: str, spans: list[Span], unit: Unit) -> list[Span]:
    sizes = [1] * len(text)
    for match in unit.irregular.finditer(text):
        sizes[match.start()] = unit.size(match[0])
    offsets = list(accumulate(sizes, initial=0))

    def code_point(offset: int) -> int:
        index = bisect_left(offsets, offset)
        return index if index < len(offsets) and offsets[index] == offset else NOWHERE

    return [span._replace(start=code_point(span.start), end=code_point(span.end)) for span in spans]
