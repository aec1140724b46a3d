"""New sentences made from the training text, for the teacher to label.

On the sentences that it was fine-tuned on, a teacher says little more than their labels do. On these it shows how
it weighs a name against its context.
"""

import random
from collections import defaultdict
from dataclasses import dataclass

from kerascrf.data import Corpus
from kerascrf.data.schemes import TokenSpan
from kerascrf.evaluation.scores import units

SWAP = 0.6  # the share of entities that give way to another of their type
SPLICE = 0.2  # of those, the share that go on with the end of a third, which makes a name that no text holds
STRANGER = 0.1  # of those, the share that take any type, so that context and name disagree
REPLACE = 0.1  # the share of other tokens that give way to a random one
REWRITE = 0.2  # the same where all of a sentence is labelled, as in segmentation and plain tags


@dataclass(frozen=True)
class _Stock:
    names: dict[str, list[list[str]]]  # distinct, so that a rare one is drawn as often as a common one
    words: list[str]  # the tokens outside them, as often as they occur


def augment(corpus: Corpus, seed: int, copies: int = 1) -> list[list[str]]:
    """Altered copies of the whole corpus, one after another. More copies begin with the same ones as fewer."""
    spans = [units(sentence.labels, corpus.scheme) for sentence in corpus.sentences]
    stock, rng = _stock(corpus, spans), random.Random(seed)
    swap = SWAP if corpus.task == "entities" else REWRITE
    return [
        _altered(sentence.tokens, found, stock, swap, rng)
        for _ in range(copies)
        for sentence, found in zip(corpus.sentences, spans, strict=True)
    ]


def _stock(corpus: Corpus, spans: list[list[TokenSpan]]) -> _Stock:
    names: dict[str, dict[tuple[str, ...], None]] = defaultdict(dict)
    words: list[str] = []
    for sentence, found in zip(corpus.sentences, spans, strict=True):
        done = 0
        for start, end, kind in found:
            names[kind][tuple(sentence.tokens[start:end])] = None
            words += sentence.tokens[done:start]
            done = end
        words += sentence.tokens[done:]
    return _Stock({kind: [list(name) for name in distinct] for kind, distinct in names.items()}, words)


def _altered(tokens: list[str], spans: list[TokenSpan], stock: _Stock, swap: float, rng: random.Random) -> list[str]:
    def noisy(words: list[str]) -> list[str]:
        return [rng.choice(stock.words) if rng.random() < REPLACE else word for word in words]

    altered, done = [], 0
    for start, end, kind in spans:
        altered += noisy(tokens[done:start])
        altered += _name(kind, stock, rng) if rng.random() < swap else tokens[start:end]
        done = end
    return altered + noisy(tokens[done:])


def _name(kind: str, stock: _Stock, rng: random.Random) -> list[str]:
    names = stock.names[rng.choice(list(stock.names)) if rng.random() < STRANGER else kind]
    name = rng.choice(names)
    if len(name) > 1 and rng.random() < SPLICE:
        other = rng.choice(names)
        return name[: len(name) // 2] + other[len(other) // 2 :]
    return name
