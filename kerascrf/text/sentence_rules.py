r"""Where a sentence ends in raw text, and how those rules give way to a corpus's entities.

The pattern keeps to what Python and JavaScript match alike: explicit ranges, and lookbehinds of one width each.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from kerascrf.data.tokenise import ABBREVIATIONS, LETTER, LINE_START, SPACE, UNSPACED_LETTER
from kerascrf.text.reachability import Miss

WESTERN_STOPS = ".!?…"  # these end a sentence only before a space, and then not before a small letter
OTHER_STOPS = "。！？।॥؟۔։።፧။។"
LINE_BREAK = "\n"  # stands for any break that does not merely wrap a line
CHINESE_SPACE = " "  # stands for a space between two Chinese characters
ANY_SPACE = "\t"  # stands for all white space, but a line break between two Chinese characters
SHORT_LINE, SHORT_CHINESE_LINE = 40, 30  # characters; a break after fewer was meant, and is no wrapping
LONGEST_ABBREVIATION = 6  # letters
INLINE_SPACE = r"\t \xa0\u2000-\u200a\u202f\u3000"

_CLOSING_MARKS = "\"')]’”」』）"
_BREAK = r"\n\r\u2028"
_BULLET = r"[\u2022\u2023\u2043\u25aa\u25cf\u25e6\u30fb\xb7\u2460-\u2473]|[-*+\u2013] "
_ITEM_NUMBER = r"[0-9]{1,3}(?:[.)] |\u3001)|[(\uff08][0-9]{1,3}[)\uff09]"
_SHORT_WORDS = ("[A-Z]", r"[a-z]\.[a-z]", *ABBREVIATIONS, *(word.upper() for word in ABBREVIATIONS))
_ABBREVIATED = re.compile(rf"(?<!{LETTER})({LETTER}{{1,{LONGEST_ABBREVIATION}}})\.\W+$")


@dataclass(frozen=True)
class SentenceRules:
    stops: frozenset[str]  # what may end a sentence
    abbreviations: frozenset[str] = frozenset()  # further patterns, of one width each, whose full stop ends none

    def pattern(self) -> str:
        """Give the pattern that matches where a sentence ends."""
        other_stops = self.stops.difference(WESTERN_STOPS, LINE_BREAK, CHINESE_SPACE, ANY_SPACE)
        branches = {
            _character_class(self.stops.intersection(WESTERN_STOPS)): self._after_western_stop(),
            _character_class(other_stops): _AFTER_OTHER_STOP,
            _BREAK if LINE_BREAK in self.stops else "": _AFTER_LINE_BREAK,
            INLINE_SPACE if CHINESE_SPACE in self.stops else "": _AFTER_CHINESE_SPACE,
            SPACE if ANY_SPACE in self.stops else "": _AFTER_ANY_SPACE,
            r"\u2029": "",
        }
        branches.pop("", None)
        # With one class in front, the search passes over all other characters at once.
        alternatives = "|".join(f"(?<=[{first}]){rest}" for first, rest in branches.items())
        return f"[{''.join(branches)}](?:{alternatives})"

    def _after_western_stop(self) -> str:
        next_sentence = rf"[\x22')\]\u2019\u201d]{{0,3}}(?=[{SPACE}]+[^a-z{SPACE}])"
        shortened = "".join(rf"(?<!(?<![A-Za-z]){word}\.)" for word in [*_SHORT_WORDS, *sorted(self.abbreviations)])
        item_number = rf"(?<!{LINE_START}[0-9]\.)(?<!{LINE_START}[0-9]{{2}}\.)"
        return f"(?={next_sentence}){shortened}{item_number}{next_sentence}"


_AFTER_OTHER_STOP = r"[\u3002\uff01\uff1f\uff1b]*[\u2019\u201d\u300d\u300f\uff09]*"
_AFTER_CHINESE_SPACE = rf"(?<={UNSPACED_LETTER}[\s\S])(?=[{INLINE_SPACE}]*{UNSPACED_LETTER})"
_AFTER_ANY_SPACE = rf"(?!(?:(?<={UNSPACED_LETTER}[\r\n])\n?|(?<={UNSPACED_LETTER}\r\n)){UNSPACED_LETTER})"
_IN_LINE = rf"[^{_BREAK}]"
_WRAPPED = "|".join(
    rf"(?<={line}[\s\S])"
    for line in (f"{_IN_LINE}{{{SHORT_LINE}}}", rf"{_IN_LINE}{{{SHORT_CHINESE_LINE - 1}}}[\u3001-\u9fff\uff00-\uffef]")
)
# The line feed of CRLF is passed over. A blank line is a short one, so its own break ends the sentence.
_AFTER_LINE_BREAK = rf"(?<!\r\n)(?:(?!{_WRAPPED})|(?=\n?[{INLINE_SPACE}]*(?:{_BULLET}|{_ITEM_NUMBER})))"


def fit_sentence_rules(
    rules: SentenceRules, misses: Callable[[SentenceRules], list[Miss]], allowed: int
) -> SentenceRules:
    """Loosen the rules until they end no more than `allowed` sentences inside entities.

    Two sentences that are read as one cost the network little, whereas an entity that is cut is lost. So where
    abbreviations are common in entities, all short words of their kind are taken for abbreviations.
    """
    missed = misses(rules)
    words = [match[1] for miss in missed if (match := _ABBREVIATED.search(miss.before))]
    if words:
        general = len(words) > allowed
        learnt = {pattern for word in words for pattern in _abbreviation_patterns(word, general)}
        rules = replace(rules, abbreviations=frozenset(learnt))
        missed = misses(rules)
    while len(missed) > allowed:
        causes = Counter(stop for miss in missed for stop in _stops(miss) if stop in rules.stops)
        if not causes:
            break
        [(commonest, _)] = causes.most_common(1)
        rules = replace(rules, stops=rules.stops - {commonest})
        missed = misses(rules)
    return rules


def _stops(miss: Miss) -> list[str]:
    """List what may have ended a sentence at a miss: the last character before it, and the white space."""
    text = miss.before.rstrip()
    has_break = re.search(f"[{_BREAK}]", miss.before[len(text) :])
    last = text.rstrip(_CLOSING_MARKS)[-1:]
    return [last, *[LINE_BREAK] * bool(has_break), *[CHINESE_SPACE] * bool(re.match(UNSPACED_LETTER, last))]


def _abbreviation_patterns(word: str, general: bool) -> list[str]:
    """Give the patterns for an abbreviation: the word itself, or in `general` the short words of its kind."""
    lengths = range(1, max(len(word), 4) + 1)
    if word.isdecimal():  # a German ordinal; a year is none
        return [f"(?<![0-9])[0-9]{{{length}}}" for length in range(1, max(len(word), 2) + 1)]
    if general and word.isascii() and word.isalpha() and word[0].isupper():
        return [word.lower(), *(f"[A-Z][A-Za-z]{{{length - 1}}}" for length in lengths)]
    return [word, word.lower(), word.upper(), word.capitalize()]


def _character_class(characters: frozenset[str]) -> str:
    return "".join(rf"\u{ord(character):04x}" for character in sorted(characters))
