"""The check after every reader: whether what was read looks like labelled tokens at all."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Corpus, Problem
from kerascrf.data.label_spelling import UNKNOWN, is_prefixed_label
from kerascrf.data.parsed import Fault

_SAMPLE_TOKENS = 1000
_ENOUGH_TOKENS = 50  # fewer say nothing of shares
_MOST_DISTINCT_LABELS = 0.6  # for each token
_MOST_WORDS_A_TOKEN = 2.5
_DOMINANT_SHARE = 0.7
_NUMBER = re.compile(r"[0-9]+")
_MARKUP = re.compile(
    r"""
    [{\[(<"].*[0-9"=:]       # JSON or XML
    | [0-9]+[ ,:;-]+[0-9]+   # offsets
    | \|(?:O$|[BI]-)         # several fields
    | \*\)*$                 # the brackets of a parse tree
    """,
    re.VERBOSE,
)
_JUDGED_CHARACTERS = 100  # of a label


class _Doubt(NamedTuple):
    kind: str
    cause: str
    remedy: str
    is_fatal: bool = False  # for a file whose layout was only guessed


def check_plausibility(corpus: Corpus, label_counts: Counter[str], guessed: bool) -> list[Problem]:
    """Check that a corpus looks like labelled tokens.

    Args:
        corpus: what was read.
        label_counts: how often each of its labels occurs.
        guessed: whether only the look of the content told tokens from labels. If so, a grave doubt is raised.

    Returns:
        The other doubts, as problems.
    """
    line = corpus.sentences[0].line
    problems = []
    for doubt in chain(_doubts_about_tokens(corpus), _doubts_about_labels(corpus, label_counts)):
        if doubt.is_fatal and guessed:
            raise Fault(f"{doubt.cause}. {doubt.remedy} If it is read rightly, name its --format.", line)
        problems.append(Problem(line, doubt.kind, f"{doubt.cause}. {doubt.remedy}"))
    return problems


def _doubts_about_tokens(corpus: Corpus) -> Iterator[_Doubt]:
    tokens: list[str] = []
    for sentence in corpus.sentences:
        tokens += sentence.tokens[:_SAMPLE_TOKENS]
        if len(tokens) >= _SAMPLE_TOKENS:
            break
    example = quote(tokens[0], 30)
    if len(" ".join(tokens).split()) > _MOST_WORDS_A_TOKEN * len(tokens) and len(tokens) > 1:
        cause = f"its tokens, such as {example}, are whole phrases"
        yield _Doubt("unlikely tokens", cause, "Give each word a label, or give text with spans.", is_fatal=True)
    if len(tokens) < _ENOUGH_TOKENS:
        return
    remedy = "Choose the column of the words with --token-column."
    if 2 * sum(token == "O" or is_prefixed_label(token) for token in tokens) > len(tokens):
        yield _Doubt("unlikely tokens", f"its tokens, such as {example}, look like labels", remedy, is_fatal=True)
    if all(len(sentence.tokens) == 1 for sentence in corpus.sentences):
        advice = "Leave blank lines only between sentences, unless each word is to be tagged alone."
        yield _Doubt("one-token sentences", "each of its sentences is a single token", advice)
    if all(map(_NUMBER.fullmatch, tokens)):
        yield _Doubt("unlikely tokens", f"its tokens, such as {example}, are all numbers", remedy)


def _doubts_about_labels(corpus: Corpus, counts: Counter[str]) -> Iterator[_Doubt]:
    known = Counter({label: count for label, count in counts.items() if label != UNKNOWN})
    if not known:
        return
    total = known.total()
    [(commonest, commonest_count)] = known.most_common(1)
    if corpus.scheme == "plain":
        remedy = "Choose the column of the labels with --label-column."
        example = quote(commonest, 30)
        if total >= _ENOUGH_TOKENS and len(known) > _MOST_DISTINCT_LABELS * total:
            cause = f"its {total:,} tokens have {len(known):,} different labels, such as {example}"
            yield _Doubt("unlikely labels", cause, remedy, is_fatal=True)
        elif 2 * sum(count for label, count in known.items() if _MARKUP.search(label[:_JUDGED_CHARACTERS])) > total:
            cause = f"its labels, such as {example}, look like offsets or markup"
            yield _Doubt("unlikely labels", cause, remedy, is_fatal=True)
        elif total >= _ENOUGH_TOKENS and commonest_count > _DOMINANT_SHARE * total and commonest != "O":
            cause = f"{example} labels {commonest_count / total:.0%} of the tokens, and is scored as a class"
            yield _Doubt("dominant label", cause, "If it means that a token is in no entity, write O for it.")
    elif corpus.task == "entities":
        types = {label[2:] for label in known} - {""}
        if types and all(map(_NUMBER.fullmatch, types)):
            yield _Doubt("numbered types", "its entity types are numbers", "Name them from 0 with --label-names.")
        if total >= _ENOUGH_TOKENS and known.keys() == {"O"}:
            yield _Doubt("no entities", "no token is in an entity", "Check the column, or the export.")
        if counts.total() >= _ENOUGH_TOKENS and UNKNOWN in counts and "O" not in known:
            cause = "no token is known to be outside an entity, so a model cannot learn that from this file alone"
            yield _Doubt("no outside labels", cause, "Add some sentences that are labelled in full.")
