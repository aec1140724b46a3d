"""Finding the names of a list in text, by a common-prefix search of a trie from the start of each word."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kerascrf.rules.folding import FoldedText, cased_key, lookup_key
from kerascrf.rules.rule_set import RuleSet
from kerascrf.rules.spacing import is_spaced_as

HEAD_CHARS = 8  # of a key; a byte for each makes one 64-bit integer
MIN_FILTERED_STARTS = 200  # for fewer words, the filter would cost more than the searches that it saves

_HEAD_MASKS = np.array([256**length - 1 for length in range(1, HEAD_CHARS + 1)], np.uint64)
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # the multiplier of Fibonacci hashing
_SPARE_BITS = 7  # the filter has at least 2**7 slots for each name, so that few words pass it by chance
_BYTE_BITS = 3  # the last bits of a slot's number say which bit of a byte it is
_NO_RULE = -1


class Gazetteer:
    """The names of some rules, ready to be searched for.

    The trie holds their lookup keys, which have no case and no spaces. A hit is then checked against each name that
    has its key.
    """

    def __init__(self, rules: RuleSet) -> None:
        import marisa_trie  # here, so that a tagger without names starts without it

        self._rules = rules
        keys = list(map(lookup_key, rules.names))
        self._trie = marisa_trie.Trie(keys, num_tries=1)  # more tries would save memory and cost time
        self._longest = max(map(len, keys))
        self._filter = _HeadFilter(keys)

        # The rules of one key are a linked list, by precedence: exact case first, and then the later rule first.
        key_ids = np.fromiter(map(self._trie.key_id, keys), np.int64, len(keys))
        order = np.lexsort((np.array(rules.exact_case), key_ids))
        has_same_key = key_ids[order[1:]] == key_ids[order[:-1]]
        self._next_rule = np.full(len(keys), _NO_RULE)
        self._next_rule[order[1:][has_same_key]] = order[:-1][has_same_key]
        self._first_rule = order[np.append(~has_same_key, True)]  # by key id

    def hits(self, folded: FoldedText) -> list[tuple[int, int, str]]:
        """Find each key that fills whole words, and give its start and end in the given text. Hits may overlap."""
        end_at_place = np.zeros(len(folded.key) + 1 + HEAD_CHARS, np.int64)  # 0 where no word ends
        end_at_place[folded.places[folded.ends]] = folded.ends
        starts = folded.starts
        if len(starts) >= MIN_FILTERED_STARTS:
            starts = starts[self._filter.may_start_key(folded.key, folded.places[starts], end_at_place > 0)]
        ends, key_text, prefixes, longest = end_at_place.data, folded.key, self._trie.prefixes, self._longest
        return [
            (start, end, key)
            for start, place in zip(starts.tolist(), folded.places[starts].tolist(), strict=True)
            for key in prefixes(key_text[place : place + longest])
            if (end := ends[place + len(key)]) > start
        ]

    def type_of(self, key: str, found: str, spacing: int) -> str | None:
        """Give the type of the name that a hit is, or None if its case or its spaces fit no name.

        Args:
            key: the hit's lookup key.
            found: its characters in the given text.
            spacing: that text's `Spacing`.
        """
        rule = self._first_rule.item(self._trie.key_id(key))
        while rule != _NO_RULE:
            name = self._rules.names[rule]
            if name == found:
                return self._rules.types[rule]
            has_case = not self._rules.exact_case[rule] or cased_key(name) == cased_key(found)
            if has_case and is_spaced_as(name, found, spacing):
                return self._rules.types[rule]
            rule = self._next_rule.item(rule)
        return None


class _HeadFilter:
    """A Bloom filter of the keys' first characters, which rules out most words of a text without a step of Python."""

    def __init__(self, keys: Sequence[str]) -> None:
        bits = len(keys).bit_length() + _SPARE_BITS
        self._shift = np.uint64(64 - bits)
        self._slots = np.zeros(2 ** (bits - _BYTE_BITS), np.uint8)
        codes = np.array(keys, f"U{HEAD_CHARS}").view(np.uint32).reshape(len(keys), HEAD_CHARS)
        np.bitwise_or.at(self._slots, *self._locate(_packed(codes)))

    def may_start_key(self, text: str, places: np.ndarray, ends_word: np.ndarray) -> np.ndarray:
        """Tell for each place in a folded text whether a key may start there: bool [places].

        Args:
            text: a text's lookup key.
            places: offsets into it.
            ends_word: bool [more than len(text) + HEAD_CHARS], whether a word ends at each offset.
        """
        codes = np.frombuffer((text + "\0" * HEAD_CHARS).encode("utf-32-le"), np.uint32)
        heads = _packed(sliding_window_view(codes.astype(np.uint8), HEAD_CHARS)[places])
        may_start = self._has_head(heads)
        for length in range(1, HEAD_CHARS):  # a shorter key must end where a word does
            rows = np.flatnonzero(ends_word[places + length])
            may_start[rows] |= self._has_head(heads[rows] & _HEAD_MASKS[length - 1])
        return may_start

    def _has_head(self, heads: np.ndarray) -> np.ndarray:
        places, bits = self._locate(heads)
        return self._slots.take(places) & bits != 0

    def _locate(self, heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Hash each head to a slot, and give the index of its byte, and a byte with only its bit set."""
        numbers = (heads * _GOLDEN_RATIO >> self._shift).view(np.int64)
        return numbers >> _BYTE_BITS, np.uint8(1) << (numbers.astype(np.uint8) & (2**_BYTE_BITS - 1))


def _packed(codes: np.ndarray) -> np.ndarray:
    """Pack the low bytes of code points [rows, HEAD_CHARS] into an integer for each row, the first one lowest."""
    return np.ascontiguousarray(codes, np.uint8).view("<u8")[:, 0]
