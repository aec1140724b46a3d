"""Whether a corpus's labels depend on letter case or on punctuation, which augmentation must then leave alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from kerascrf.data.corpus import Corpus, Sentence
from kerascrf.data.label_spelling import UNKNOWN

FINAL_MARKS = frozenset(".!?。！？")
MOST_TOKENS = 200_000  # a larger corpus is judged by about so many, evenly spread
# Of the labelled tokens. In news, case decides for 4% of them what a word seen before is.
DEPENDENT_SHARE = 0.15
CAPITALS_SHARE = 0.9  # of a type's words; with more in capitals, as in AAPL or mRNA, the type is told by them
_CASE_LABEL = re.compile(r"(?<![a-z])((upper|lower)(case)?|capitali[sz]ed?|titlecase)(?![a-z])", re.IGNORECASE)
_PUNCTUATION_LABEL = re.compile(r"comma|full.?stop|(question|exclamation).?(mark)?", re.IGNORECASE)
_OUTSIDE = "O"


class _Token(NamedTuple):
    text: str
    kind: str  # its plain label, or its entity's type, or O
    final_mark: str  # that of its sentence, if there is one


def case_dependence(corpus: Corpus) -> str:
    """Say how the labels depend on letter case, or nothing if they do not."""
    tokens = list(_tokens(corpus))
    words = [token for token in tokens if token.text.lower() != token.text.upper()]
    if any(map(_CASE_LABEL.search, {token.kind for token in tokens})):
        return "the labels name letter cases"
    labelled = [word for word in words if word.kind != _OUTSIDE]
    enough = max(DEPENDENT_SHARE * len(labelled), 5)
    if _gain(words, [word.text for word in words]) > enough:
        return "the same word has other labels in another case"
    if corpus.task == "tags":
        cases = [(word.text.islower(), word.text.isupper(), word.text.istitle()) for word in words]
        by_case_alone = _right_guesses(cases, [word.kind for word in words])
        is_varied = len({word.kind for word in words}) > 1
        return "case alone tells the labels" if is_varied and by_case_alone > 0.98 * len(words) else ""
    sizes = Counter(word.kind for word in labelled)
    in_capitals = Counter(word.kind for word in labelled if word.text[1:] != word.text[1:].lower())
    told_by_capitals = sum(size for kind, size in sizes.items() if in_capitals[kind] > CAPITALS_SHARE * size)
    all_in_capitals = sum(word.text.isupper() for word in words) > CAPITALS_SHARE * len(words)
    if told_by_capitals > enough and not all_in_capitals:
        return "capitals mark many of the entities"
    return ""


def punctuation_dependence(corpus: Corpus) -> str:
    """Say how the entity labels depend on the mark that ends a sentence, or nothing if they do not."""
    tokens = list(_tokens(corpus))
    labelled = [token for token in tokens if token.kind != _OUTSIDE]
    if any(map(_PUNCTUATION_LABEL.fullmatch, {token.kind for token in labelled})):
        return "the labels name punctuation marks"
    endings = [sentence.labels[-1] for sentence in corpus.sentences if sentence.tokens[-1] in FINAL_MARKS]
    if sum(label not in (_OUTSIDE, UNKNOWN) for label in endings) > max(DEPENDENT_SHARE * len(endings), 5):
        return "the marks that end sentences are labelled"
    if _gain(tokens, [token.final_mark for token in tokens]) > max(DEPENDENT_SHARE * len(labelled), 5):
        return "the same word has other labels before another final mark"
    return ""


def _tokens(corpus: Corpus) -> Iterator[_Token]:
    def kind(label: str) -> str:
        return label if corpus.scheme == "plain" or label == _OUTSIDE else label[2:]

    sample: Sequence[Sentence] = corpus.sentences[:: 1 + corpus.token_count // MOST_TOKENS]
    for sentence in sample:
        final_mark = sentence.tokens[-1] if sentence.tokens[-1] in FINAL_MARKS else ""
        for text, label in zip(sentence.tokens, sentence.labels, strict=True):
            if label != UNKNOWN:
                yield _Token(text, kind(label), final_mark)


def _gain(tokens: Sequence[_Token], cues: Sequence[str]) -> int:
    """Count how many more tokens' labels can be told from their lower-case word if a cue is known too."""
    words, kinds = [token.text.lower() for token in tokens], [token.kind for token in tokens]
    keys = list(zip(words, cues, strict=True))
    # What is seen once would always be guessed rightly, and so shows nothing.
    counts = Counter(keys)
    repeated = [number for number, key in enumerate(keys) if counts[key] > 1]
    words, keys, kinds = ([column[number] for number in repeated] for column in (words, keys, kinds))  # type: ignore
    return _right_guesses(keys, kinds) - _right_guesses(words, kinds)


def _right_guesses(keys: Sequence[Hashable], kinds: Sequence[str]) -> int:
    """Count the tokens that have the commonest kind among those with their key."""
    commonest: dict[Hashable, int] = defaultdict(int)
    for (key, _), count in Counter(zip(keys, kinds, strict=True)).items():
        commonest[key] = max(commonest[key], count)
    return sum(commonest.values())
