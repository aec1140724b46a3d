"""Matching rules against documents: which matches win, and which tokens they cover."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from kerascrf.data.tokenise import CHARACTERS, UNSPACED
from kerascrf.rules.expressions import Expression
from kerascrf.rules.folding import FoldedText
from kerascrf.rules.gazetteer import Gazetteer
from kerascrf.rules.rule_set import RuleSet
from kerascrf.rules.spacing import Spacing
from kerascrf.text.codepoints import code_points
from kerascrf.text.documents import Documents, Matches, Splitter, join_sentences
from kerascrf.text.tokens import Tokens, edges

_CONTINUATION_MASK, _CONTINUATION = 0b1100_0000, 0b1000_0000  # of a byte of UTF-8 that starts no character
_LAST_ASCII = 0x7F
_MIN_CACHED_HITS = 20
_GAPS = np.array(["", " ", "\n"], object)  # what may follow a token, when tokens are written as text
_NO_GAP, _SPACE, _LINE_FEED = range(3)


class Spans(NamedTuple):
    """Where rules match a text, in code points, and the types that they give. Each field is [spans]."""

    starts: np.ndarray
    ends: np.ndarray
    types: np.ndarray

    def take(self, index: np.ndarray) -> "Spans":
        """Select spans by their numbers or by a mask."""
        return Spans(self.starts[index], self.ends[index], self.types[index])


_NO_SPANS = Spans(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, object))
_NO_MATCHES = Matches(*_NO_SPANS)


class Matcher:
    """Finds the matches of some rules. It may be called from many threads at once.

    Args:
        rules: as `read_rules` gives them.
        metadata: a model's, or its rules for raw text alone.
    """

    def __init__(self, rules: RuleSet, metadata: Mapping[str, Any]) -> None:
        self._gazetteer = Gazetteer(rules) if rules.names else None
        self._expressions = [(Expression(pattern), kind) for pattern, kind in reversed(rules.expressions)]
        self._raw_spacing = Spacing.SEGMENTED if "unsegmented_pattern" in metadata else Spacing.RAW
        self._reads_characters = metadata["token_pattern"].startswith(CHARACTERS)

    def match_raw_text(self, documents: Documents, splitter: Splitter) -> Documents:
        """Match split texts, and return them with their `matches`, each of whole tokens within one sentence.

        Args:
            documents: as `splitter` gives them.
            splitter: splits the pieces of a token that a match cuts.
        """
        spacings = np.full(len(documents.texts), self._raw_spacing.value)
        spans = self._spans(documents.tokens.text, documents.offsets, spacings)
        if not len(spans.starts):
            return replace(documents, matches=_NO_MATCHES)
        starts, ends, types = _longest_first(spans)

        documents = splitter.cut_tokens(documents, np.concatenate([starts, ends]))
        firsts, afters = documents.tokens.starts.searchsorted(starts), documents.tokens.starts.searchsorted(ends)
        has_tokens = firsts < afters  # an expression may match invisible characters alone
        matches = Matches(firsts[has_tokens], afters[has_tokens], types[has_tokens])
        return replace(join_sentences(documents, matches), matches=matches)

    def match_tokens(self, tokens: Tokens) -> Matches:
        """Match a caller's own tokens. These cannot be cut or joined, so a match is whole tokens of one sentence."""
        if not len(tokens.starts):
            return _NO_MATCHES
        joined, spacings = self._as_text(tokens)
        spans = self._spans(joined.text, joined.starts[joined.bounds[:-1]], spacings)
        if not len(spans.starts):
            return _NO_MATCHES

        starts_token, ends_token = np.zeros((2, len(joined.text) + 1), bool)
        starts_token[joined.starts] = ends_token[joined.ends] = True
        starts, ends, types = _longest_first(spans.take(starts_token[spans.starts] & ends_token[spans.ends]))
        return Matches(joined.ends.searchsorted(starts, "right"), joined.starts.searchsorted(ends), types)

    def _as_text(self, tokens: Tokens) -> tuple[Tokens, np.ndarray]:
        """Write tokens as text, with a space between two unless they are Chinese or the characters of their sentence.

        Returns:
            The same tokens in a text that has a line for each sentence but the empty ones, and the `Spacing` of each.
        """
        words, widths, bounds = tokens.words(), tokens.ends - tokens.starts, tokens.without_empty().bounds
        gaps = np.full(len(words), _SPACE)
        is_in_characters = np.logical_and.reduceat(widths == 1, bounds[:-1])
        if tokens.text.isascii():
            is_in_characters &= self._reads_characters  # else 'A B' is two words that happen to be short
        else:
            initials = code_points(words, 1)[:, 0]
            is_in_characters &= self._reads_characters | np.logical_or.reduceat(initials > _LAST_ASCII, bounds[:-1])
            distinct, index = np.unique(initials, return_inverse=True)
            is_unspaced = np.array([bool(UNSPACED.match(chr(code))) for code in distinct.tolist()])[index]
            gaps[:-1][is_unspaced[:-1] | is_unspaced[1:]] = _NO_GAP
        gaps[is_in_characters.repeat(bounds[1:] - bounds[:-1])] = _NO_GAP
        gaps[bounds[1:] - 1] = _LINE_FEED

        pieces = [""] * (2 * len(words))
        pieces[::2], pieces[1::2] = words, _GAPS[gaps].tolist()
        text = "".join(pieces).removesuffix("\n")
        starts = edges(widths + (gaps != _NO_GAP))[:-1]
        spacings = np.where(is_in_characters, Spacing.CHARACTERS.value, Spacing.TOKENS.value)
        return Tokens(text, starts, starts + widths, bounds), spacings

    def _spans(self, text: str, offsets: np.ndarray, spacings: np.ndarray) -> Spans:
        """Find all matches, overlapping or not. Of two on one span, that which takes precedence comes first.

        Args:
            text: several texts, joined by line feeds. No match runs from one into the next.
            offsets: [texts], where each starts.
            spacings: [texts], the `Spacing` of each.
        """
        spans = self._name_spans(text, offsets, spacings)
        if self._expressions and (found := list(self._expression_spans(text, offsets))):
            starts, ends, types = zip(*found, strict=True)
            more = np.array(starts), np.array(ends), np.array(types, object)
            spans = Spans(*map(np.concatenate, zip(spans, more, strict=True)))
        return spans

    def _name_spans(self, text: str, offsets: np.ndarray, spacings: np.ndarray) -> Spans:
        if not self._gazetteer:
            return _NO_SPANS
        has_spaced_words = bool((spacings == Spacing.SEGMENTED.value).any())
        hits = self._gazetteer.hits(FoldedText.of(text, has_spaced_words))
        if not hits:
            return _NO_SPANS
        start_list, end_list, keys = zip(*hits, strict=True)
        found = [text[start:end] for start, end, _ in hits]
        starts, ends = np.array(start_list), np.array(end_list)
        holders = offsets.searchsorted(starts, "right") - 1
        # A long text repeats its names, whereas a short query would only pay for making the cache.
        type_of = self._gazetteer.type_of if len(hits) < _MIN_CACHED_HITS else cache(self._gazetteer.type_of)
        types = list(map(type_of, keys, found, spacings[holders].tolist()))
        is_name = np.array([kind is not None for kind in types])
        is_in_one_text = offsets.searchsorted(ends) - 1 == holders
        return Spans(starts, ends, np.array(types, object)).take(is_name & is_in_one_text)

    def _expression_spans(self, joined: str, offsets: np.ndarray) -> Iterator[tuple[int, int, str]]:
        """Run the expressions on each text alone, the later ones first, and yield each match's start, end and type."""
        for offset, next_offset in pairwise([*offsets.tolist(), len(joined) + 1]):
            text = joined[offset : next_offset - 1]
            encoded = text.encode(errors="replace")  # half a surrogate pair becomes one question mark
            found = [(*span, kind) for expression, kind in self._expressions for span in expression.spans(encoded)]
            if found and not text.isascii():
                starts_character = np.frombuffer(encoded, np.uint8) & _CONTINUATION_MASK != _CONTINUATION
                character_at = edges(starts_character).tolist()
                found = [(character_at[start], character_at[end], kind) for start, end, kind in found]
            for start, end, kind in found:
                matched = text[start:end]
                start += len(matched) - len(matched.lstrip())  # no entity starts or ends with a space
                end -= len(matched) - len(matched.rstrip())
                if start < end:
                    yield offset + start, offset + end, kind


def _longest_first(spans: Spans) -> Spans:
    """Keep spans that do not overlap, from left to right. The longest wins, then the leftmost, then the first given."""
    if (spans.ends[:-1] <= spans.starts[1:]).all():
        return spans
    spans = spans.take(spans.starts.argsort(kind="stable"))
    overlaps_earlier = spans.starts[1:] < np.maximum.accumulate(spans.ends)[:-1]
    is_kept = np.ones(len(spans.starts), bool)  # at first, those that have no rival
    is_kept[1:] &= ~overlaps_earlier
    is_kept[:-1] &= ~overlaps_earlier

    rivals = (~is_kept).nonzero()[0]
    rivals = rivals[(spans.starts - spans.ends)[rivals].argsort(kind="stable")]
    is_taken = bytearray(spans.ends.max())
    starts, ends = spans.starts[rivals].tolist(), spans.ends[rivals].tolist()
    for index, start, end in zip(rivals.tolist(), starts, ends, strict=True):
        # A span that was taken before is no shorter, so it overlaps this one only if it holds one of its ends.
        if not (is_taken[start] or is_taken[end - 1]):
            is_taken[start:end] = b"\1" * (end - start)
            is_kept[index] = True
    return spans.take(is_kept)
