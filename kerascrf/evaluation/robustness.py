"""A model's F1 on a labelled corpus when its text is changed in the ways that people type and paste it."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from kerascrf._system.terminal import table
from kerascrf.data import Corpus, Sentence
from kerascrf.data.spelling import UNKNOWN
from kerascrf.data.tokenise import UNSPACED
from kerascrf.evaluation.report import Tagger, score_tagger
from kerascrf.text.alignment import locate, raw_text

WRAP_COLUMNS = 72
_FINAL_MARKS = frozenset(".!?。！？")
_FULL_WIDTH = {code: code - ord("!") + ord("！") for code in range(ord("!"), ord("~") + 1)}
_LONG_WORD = re.compile(r"([^\W\d_]{3})([^\W\d_]{3,})")


class Typed(NamedTuple):
    """A sentence as its labelled tokens, and the white space before each."""

    gaps: list[str]
    tokens: list[str]
    labels: list[str]


Change = Callable[[Typed], Typed]


def _each_token(change: Callable[[str], str]) -> Change:
    return lambda typed: typed._replace(tokens=list(map(change, typed.tokens)))


def _title_case(typed: Typed) -> Typed:
    starts_word = [number == 0 or bool(gap) for number, gap in enumerate(typed.gaps)]
    pairs = zip(typed.tokens, starts_word, strict=True)
    return typed._replace(tokens=[token.title() if starts else token.lower() for token, starts in pairs])


def _question_mark(typed: Typed) -> Typed:
    if typed.tokens[-1] in _FINAL_MARKS:
        return typed
    # Its label is left unknown, so that it counts neither way, unless the labels mark entities.
    label = "O" if any(label == "O" or label[1:2] == "-" for label in typed.labels) else UNKNOWN
    return Typed([*typed.gaps, ""], [*typed.tokens, "?"], [*typed.labels, label])


def _curly_quotes(typed: Typed) -> Typed:
    pairs = zip(typed.gaps, typed.tokens, strict=True)
    tokens = [token.replace("'", "’").replace('"', "“" if gap else "”") for gap, token in pairs]
    return typed._replace(tokens=tokens)


def _wrapped(typed: Typed) -> Typed:
    gaps, column = [], 0
    for number, (gap, token) in enumerate(zip(typed.gaps, typed.tokens, strict=True)):
        may_break = gap == " " or (number and not gap and UNSPACED.match(token))
        if may_break and column + len(gap + token) > WRAP_COLUMNS:
            gap = "\n"
        column = len(token) if "\n" in gap else column + len(gap + token)
        gaps.append(gap)
    return typed._replace(gaps=gaps)


# By the key in the JSON: the name in the table, and the change.
CHANGES: dict[str, tuple[str, Change]] = {
    "unchanged": ("unchanged", lambda typed: typed),
    "lower_case": ("lower case", _each_token(str.lower)),
    "upper_case": ("capitals", _each_token(str.upper)),
    "title_case": ("Title Case", _title_case),
    "question_mark": ("a final ? where no mark is", _question_mark),
    "curly_quotes": ("curly quotes and apostrophes", _curly_quotes),
    "soft_hyphens": ("soft hyphens", _each_token(lambda token: _LONG_WORD.sub("\\1\xad\\2", token))),
    "word_joiners": ("word joiners", _each_token(lambda token: _LONG_WORD.sub("\\1\u2060\\2", token))),
    "nfd": ("decomposed accents (NFD)", _each_token(lambda token: unicodedata.normalize("NFD", token))),
    "non_breaking_hyphens": ("non-breaking hyphens", _each_token(lambda token: token.replace("-", "\u2011"))),
    "full_width": ("full-width forms", _each_token(lambda token: token.translate(_FULL_WIDTH))),
    "wrapped": (f"lines wrapped at {WRAP_COLUMNS} columns", _wrapped),
}


def robustness(tagger: Tagger, corpus: Corpus) -> dict[str, float]:
    """Score the corpus under each of `CHANGES`, as raw text through the path of `tagger.entities`.

    A file of tokens is first joined into running text. Plain labels belong to the file's own tokens, so there those
    are changed and given.
    """
    typed = list(_as_typed(corpus, "unsegmented_pattern" in tagger.metadata))
    scores = {}
    for key, (_, change) in CHANGES.items():
        pairs = zip(corpus.sentences, map(change, typed), strict=True)
        changed = [_as_sentence(sentence, new, raw=corpus.scheme != "plain") for sentence, new in pairs]
        scores[key] = score_tagger(tagger, replace(corpus, sentences=changed)).f1
    return scores


def robustness_table(scores: dict[str, float]) -> str:
    """Show the result of `robustness` in per cent, with each change's difference from the unchanged text."""
    rows = [
        [CHANGES[key][0], f"{100 * f1:.2f}", f"{100 * (f1 - scores['unchanged']):+.2f}"] for key, f1 in scores.items()
    ]
    return table([["the text, as typed", "F1", "change"], *rows])


def _as_typed(corpus: Corpus, segmented: bool) -> Iterator[Typed]:
    for sentence in corpus.sentences:
        text = raw_text(sentence, segmented)
        starts, ends = locate(sentence.tokens, text)
        gaps = [text[end:start] for end, start in zip([0, *ends[:-1]], starts, strict=True)]
        yield Typed(gaps, sentence.tokens, sentence.labels)


def _as_sentence(sentence: Sentence, typed: Typed, raw: bool) -> Sentence:
    text = "".join(gap + token for gap, token in zip(typed.gaps, typed.tokens, strict=True))
    return replace(sentence, tokens=typed.tokens, labels=typed.labels, strict=None, text=text if raw else None)
