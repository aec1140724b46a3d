"""The rules by which a model normalises and splits raw text, fitted to its training corpus."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from kerascrf.data.corpus import Corpus, Problem
from kerascrf.data.tokenise import (
    SEGMENTED,
    UNSEGMENTED,
    UNSPACED_LETTER,
    is_over_words,
    token_pattern,
)
from kerascrf.text.normalization import normalization_rules
from kerascrf.text.reachability import Miss, RawEntities
from kerascrf.text.sentence_rules import (
    ANY_SPACE,
    CHINESE_SPACE,
    LINE_BREAK,
    OTHER_STOPS,
    WESTERN_STOPS,
    SentenceRules,
    fit_sentence_rules,
)
from kerascrf.text.token_rules import CHINESE_SPACE_TOKEN, TokenRules, fit_token_rules

MOST_UNREACHABLE = 0.005  # of the training entities
LEAST_SPACED_TEXTS = 5  # with a space between Chinese characters; from fewer, a model cannot learn what one means
CHINESE_SHARE = 0.02  # of the sentences; from here on, Chinese punctuation is taken to be meant
# The keys of a model's metadata that hold these rules.
RULE_KEYS = ("character_map", "mark_pattern", "token_pattern", "sentence_pattern", "unsegmented_pattern", "spaces")


@dataclass(frozen=True)
class TextRules:
    metadata: dict[str, Any]  # of `RULE_KEYS`
    entities: int  # how many the rules were tried on
    unreachable: list[Problem]  # one for each of those that cannot come out of raw text

    @property
    def reach_enough(self) -> bool:
        return len(self.unreachable) <= MOST_UNREACHABLE * self.entities

    def summary(self) -> str:
        missed = len(self.unreachable)
        share = missed / max(self.entities, 1)
        return f"{missed:,} of {self.entities:,} entities ({share:.1%}) cannot come out of raw text"


def try_text_rules(corpus: Corpus, metadata: Mapping[str, Any]) -> TextRules:
    """Take the rules of an existing model, and see which of a corpus's entities they reach."""
    rules = {key: metadata[key] for key in RULE_KEYS if key in metadata}
    raw = RawEntities(corpus, segmented="unsegmented_pattern" in rules)
    return TextRules(rules, len(raw), raw.problems(rules))


def fit_text_rules(corpus: Corpus, normalize: bool = True, fit: bool = True, space_tokens: bool = True) -> TextRules:
    """Choose the rules for a model of this corpus, so that nearly all its entities can come out of raw text.

    Args:
        normalize: whether the model's text is normalised.
        fit: whether the rules give way to the entities. Otherwise they only follow the style of the tokens.
        space_tokens: whether spaces between Chinese characters may become tokens.
    """
    segmented = all(sentence.text is None for sentence in corpus.sentences) and is_over_words(corpus.sentences)
    chinese = _is_partly_chinese(corpus)
    raw = RawEntities(corpus, segmented)
    common = normalization_rules(chinese) if normalize else {}
    common |= {"unsegmented_pattern": UNSEGMENTED} if segmented else {}
    tokens = TokenRules(SEGMENTED if segmented else token_pattern(corpus.sentences))
    sentences = SentenceRules(_usual_stops(corpus))

    def metadata(tokens: TokenRules, sentences: SentenceRules) -> dict[str, Any]:
        patterns = {"token_pattern": tokens.pattern(), "sentence_pattern": sentences.pattern()}
        return common | patterns | ({"spaces": "tokens"} if tokens.spaces else {})

    if corpus.task == "segmentation":  # no word holds a space
        sentences = SentenceRules(sentences.stops.difference(WESTERN_STOPS) | {ANY_SPACE})
        return TextRules(metadata(tokens, sentences), 0, [])
    has_spaces = sum(map(bool, map(re.compile(CHINESE_SPACE_TOKEN).search, raw.texts))) >= LEAST_SPACED_TEXTS
    learns_spaces = fit and space_tokens and has_spaces and not segmented
    if chinese and not segmented and not learns_spaces and corpus.task == "entities":
        sentences = replace(sentences, stops=sentences.stops | {CHINESE_SPACE})
    if fit:
        allowed = int(MOST_UNREACHABLE * len(raw))

        def sentence_misses(tried: SentenceRules) -> list[Miss]:
            return raw.misses(metadata(tokens, tried)).sentence_ends

        def token_misses(tried: TokenRules) -> list[Miss]:
            return raw.misses(metadata(tried, sentences)).inside_tokens

        # Half of what may be missed is left to each.
        if not segmented:
            tokens = fit_token_rules(tokens.words, token_misses, allowed - allowed // 2, len(raw))
        sentences = fit_sentence_rules(sentences, sentence_misses, allowed // 2)
    if learns_spaces:
        tokens = replace(tokens, spaces=(*tokens.spaces, CHINESE_SPACE_TOKEN))
    rules = metadata(tokens, sentences)
    return TextRules(rules, len(raw), raw.problems(rules))


def _is_partly_chinese(corpus: Corpus) -> bool:
    """Tell whether a fair share of the sentences are in a script without spaces."""
    letter = re.compile(UNSPACED_LETTER)
    count = sum(bool(letter.search("".join(sentence.tokens))) for sentence in corpus.sentences)
    return count > CHINESE_SHARE * len(corpus.sentences)


def _usual_stops(corpus: Corpus) -> frozenset[str]:
    """Give what ends a sentence. Chinese corpora differ on whether a semicolon does."""
    final = sum(sentence.tokens[-1:] == ["；"] for sentence in corpus.sentences)
    in_all = sum(sentence.tokens.count("；") for sentence in corpus.sentences)
    return frozenset([*WESTERN_STOPS, *OTHER_STOPS, LINE_BREAK, *["；"] * (2 * final > in_all)])
