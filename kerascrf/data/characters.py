"""Turning a corpus of words into one of characters, so that its model needs no segmenter in front."""

import re
from dataclasses import replace
from itertools import accumulate, chain

from kerascrf.data.corpus import Corpus, Sentence
from kerascrf.data.label_spelling import UNKNOWN
from kerascrf.data.schemes import open_entities, output_scheme, spans_to_labels
from kerascrf.data.tokenise import CHARACTERS

_CHARACTER = re.compile(CHARACTERS)


def split_into_characters(corpus: Corpus) -> Corpus:
    """Split every token into single characters, without white space, and keep the entities.

    Under plain labels, such as parts of speech, each word becomes an entity of its label's type, in BMES: the model
    then finds the words as well as their labels.
    """
    is_plain = corpus.scheme == "plain"
    sentences = [_split_sentence(sentence, corpus.scheme) for sentence in corpus.sentences]
    return replace(
        corpus,
        sentences=[sentence for sentence in sentences if sentence.tokens],
        scheme="BMES" if is_plain else corpus.scheme,
        task="entities" if is_plain else corpus.task,
        description=f"{corpus.description}; split into characters",
    )


def _split_sentence(sentence: Sentence, scheme: str) -> Sentence:
    words = [_CHARACTER.findall(token) for token in sentence.tokens]
    lengths = list(map(len, words))
    return replace(
        sentence,
        tokens=list(chain.from_iterable(words)),
        labels=_character_labels(sentence.labels, lengths, scheme),
        strict=sentence.strict and _character_labels(sentence.strict, lengths, scheme),
    )


def _character_labels(labels: list[str], lengths: list[int], scheme: str) -> list[str]:
    """Spread the labels of words over their characters, given how many each word has."""
    if scheme == "plain":
        word_spans = [(index, index + 1, label) for index, label in enumerate(labels)]
    else:
        word_spans = open_entities(labels)
    starts = list(accumulate(lengths, initial=0))
    spans = [(starts[first], starts[end], kind) for first, end, kind in word_spans if starts[first] < starts[end]]
    spread = spans_to_labels(spans, starts[-1], "BMES" if scheme == "plain" else output_scheme(scheme))
    for label, start, length in zip(labels, starts, lengths, strict=False):
        if label == UNKNOWN:
            spread[start : start + length] = [UNKNOWN] * length
    return spread
