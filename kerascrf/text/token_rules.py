"""Ever finer token patterns, of which training takes the first that leaves a corpus's entities reachable."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from kerascrf.data.tokenise import CHARACTERS, LETTER, PIECES, SCRIPTS, UNSPACED_LETTER
from kerascrf.text.reachability import Miss
from kerascrf.text.sentence_rules import INLINE_SPACE

ALWAYS_CHARACTERS = ("Korean", "digits")  # one character of these says enough to be a token
MOST_AFFIXES = 200  # of one script
# Affixes that were seen once tell how many new text will bring. Above this share of the entities, no list will do.
MOST_RARE_AFFIXES = 0.05

_ANY_SPACE = rf"[{INLINE_SPACE}\n\r]"
_ABBREVIATION = re.compile(r"[A-Za-z]+(?:\.[A-Za-z])*\Z")
_CAMEL_CASE = "(?<=[a-z])(?=[A-Z])"
# A line break between Chinese characters only wraps the text, so it is no space.
CHINESE_SPACE_TOKEN = f"(?<={UNSPACED_LETTER})[{INLINE_SPACE}](?=[{INLINE_SPACE}]*{UNSPACED_LETTER})"


@dataclass(frozen=True)
class TokenRules:
    words: str  # the pattern of all tokens but spaces
    spaces: tuple[str, ...] = ()  # the patterns of the spaces that are tokens, of one character each

    def pattern(self) -> str:
        return "|".join([self.words, *self.spaces])


def fit_token_rules(words: str, misses: Callable[[TokenRules], list[Miss]], allowed: int, entities: int) -> TokenRules:
    """Find the coarsest rules under which at most `allowed` of so many `entities` start or end inside a token.

    After the pattern `words` come the same with fewer abbreviations, runs of letters and digits, and runs of one
    script. At last, in one script after another, words are cut at the affixes that the entities leave over, or else
    into characters.
    """
    missed_under: dict[TokenRules, int] = {}

    def attempt(rules: TokenRules) -> list[Miss]:
        missed = misses(rules)
        missed_under[rules] = len({miss.entity for miss in missed})
        return missed

    missed = attempt(rules := TokenRules(words))
    if missed_under[rules] <= allowed or words == CHARACTERS:
        return rules
    for rules in (_without_final_stops(words, missed), TokenRules(PIECES), _script_runs({})):
        missed = attempt(rules)
        if missed_under[rules] <= allowed:
            return rules
    cuts: dict[str, list[str] | None] = {}
    for script, own in _by_script(missed):
        cuts[script] = None if script in ALWAYS_CHARACTERS else _affix_cuts(script, own, entities)
        attempt(rules := _script_runs(cuts))
        if missed_under[rules] <= allowed:
            return rules
    return min(missed_under, key=missed_under.__getitem__)


def _without_final_stops(words: str, missed: Sequence[Miss]) -> TokenRules:
    """Give the rules that part a full stop from the abbreviations with which entities end, as in "Acme Ltd"."""
    matches = (_ABBREVIATION.search(miss.before) for miss in missed if miss.after.startswith("."))
    abbreviations = sorted({re.escape(match[0]) for match in matches if match})
    return TokenRules(rf"(?:{'|'.join(abbreviations)})(?=\.(?![A-Za-z]))|{words}" if abbreviations else words)


def _script_runs(cuts: Mapping[str, Sequence[str] | None]) -> TokenRules:
    """Give the rules whose tokens are runs of one script.

    Args:
        cuts: for a script, the patterns of the places at which its runs are cut too, or None to cut them everywhere.
    """
    runs, by_character = [], ""
    for script, letters in SCRIPTS.items():
        if script not in cuts:
            runs.append(f"[{letters}]+")
        elif places := cuts[script]:
            runs.append(f"[{letters}](?:(?!{'|'.join(places)})[{letters}])*")
        else:
            by_character += letters
    words = "|".join([*runs, CHARACTERS])
    if not by_character:
        return TokenRules(words)
    # Single characters do not show where their words end, so the spaces beside them are tokens.
    after_character = f"(?<=[{by_character}]){_ANY_SPACE}(?={_ANY_SPACE}*{LETTER})"
    before_character = f"(?<={LETTER}){_ANY_SPACE}(?={_ANY_SPACE}*[{by_character}])"
    return TokenRules(words, (after_character, before_character))


def _by_script(missed: Sequence[Miss]) -> list[tuple[str, list[Miss]]]:
    """Group the misses that lie between two letters of one script, with the largest group first."""
    groups = defaultdict(list)
    for script, letters in SCRIPTS.items():
        two_letters = re.compile(f"[{letters}]{{2}}")
        for miss in missed:
            if two_letters.fullmatch(miss.before[-1:] + miss.after[:1]):
                groups[script].append(miss)
    return sorted(groups.items(), key=lambda group: -len(group[1]))


def _affix_cuts(script: str, missed: Sequence[Miss], entities: int) -> list[str] | None:
    """Give the patterns that cut off what entities leave over of their words. None if that is too varied to list."""
    letter = f"[{SCRIPTS[script]}]"
    run = re.compile(f"{letter}*")
    prefixes: Counter[str] = Counter()
    suffixes: Counter[str] = Counter()
    cuts = set()
    for miss in missed:
        if re.search(_CAMEL_CASE, miss.before[-1] + miss.after[0]):
            cuts.add(_CAMEL_CASE)
        elif miss.at_start:
            prefixes[run.findall(miss.before[::-1])[0][::-1]] += 1
        else:
            suffixes[run.findall(miss.after)[0]] += 1
    counts = [*prefixes.values(), *suffixes.values()]
    if len(counts) > MOST_AFFIXES or counts.count(1) > max(MOST_RARE_AFFIXES * entities, 3):
        return None
    cuts |= {f"(?<=(?<!{letter}){form})" for prefix in prefixes for form in _cases(prefix)}
    if suffixes:
        forms = sorted({form for suffix in suffixes for form in _cases(suffix)})
        cuts.add(f"(?=(?:{'|'.join(forms)})(?!{letter}))")
    return sorted(cuts)


def _cases(affix: str) -> set[str]:
    return {affix, affix.lower(), affix.upper(), affix.capitalize()}
