"""A corpus over words as one over characters, so that its model needs no segmenter in front."""

import re
from dataclasses import replace
from itertools import accumulate, chain

from kerascrf.data.corpus import Corpus, Sentence
from kerascrf.data.schemes import open_entities, output_scheme, spans_to_labels
from kerascrf.data.spelling import UNKNOWN
from kerascrf.data.tokenise import CHARACTERS

_CHARACTER = re.compile(CHARACTERS)


def split_into_characters(corpus: Corpus) -> Corpus:
    """The same entities over single characters, without white space.

    Under plain labels, such as parts of speech, each word becomes an entity of its label's type, in BMES: the model
    then finds the words as well as their labels.
    """
    plain = corpus.scheme == "plain"
    scheme = "BMES" if plain else output_scheme(corpus.scheme)

    def split(sentence: Sentence) -> Sentence:
        words = [_CHARACTER.findall(token) for token in sentence.tokens]
        places = list(accumulate(map(len, words), initial=0))

        def spread(labels: list[str]) -> list[str]:
            found = (
                [(index, index + 1, label) for index, label in enumerate(labels)] if plain else open_entities(labels)
            )
            spans = [(places[a], places[b], kind) for a, b, kind in found if places[a] < places[b]]
            wholes = (label for label, word in zip(labels, words, strict=True) for _ in word)
            spelt = zip(spans_to_labels(spans, places[-1], scheme), wholes, strict=True)
            return [UNKNOWN if whole == UNKNOWN else label for label, whole in spelt]

        strict = sentence.strict and spread(sentence.strict)
        return replace(sentence, tokens=list(chain(*words)), labels=spread(sentence.labels), strict=strict)

    return replace(
        corpus,
        sentences=[sentence for sentence in map(split, corpus.sentences) if sentence.tokens],
        scheme=scheme if plain else corpus.scheme,
        task="entities" if plain else corpus.task,
        description=f"{corpus.description}; split into characters",
    )
