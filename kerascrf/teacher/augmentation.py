"""Data augmentation for distillation: new sentences made from the training text, for the teacher to label.

On the sentences that it was fine-tuned on, a teacher says little more than their labels do. On these it shows how
it weighs a name against its context.
"""

import random
from collections import defaultdict
from dataclasses import dataclass

from kerascrf.data import Corpus
from kerascrf.data.schemes import TokenSpan
from kerascrf.evaluation.scores import scored_spans

ENTITY_SWAP_RATE = 0.6  # the share of entities that are replaced by another mention of their type
DENSE_SWAP_RATE = 0.2  # the same where all of a sentence is labelled, as in segmentation and plain tags
SPLICE_RATE = 0.2  # of the new mentions, the share that end as another does, which makes a name that no text holds
ANY_TYPE_RATE = 0.1  # of the new mentions, the share that take any type, so that context and name disagree
WORD_SWAP_RATE = 0.1  # the share of tokens outside entities that are replaced by a random one


@dataclass(frozen=True)
class _Replacements:
    """The mentions and words of a corpus, from which replacements are drawn."""

    mentions: dict[str, list[list[str]]]  # by type; distinct, so that a rare one is drawn as often as a common one
    words: list[str]  # the tokens outside entities, as often as they occur

    def draw_mention(self, kind: str, rng: random.Random) -> list[str]:
        """Draw the tokens that replace an entity of this type."""
        if rng.random() < ANY_TYPE_RATE:
            kind = rng.choice(list(self.mentions))
        mention = rng.choice(self.mentions[kind])
        if len(mention) > 1 and rng.random() < SPLICE_RATE:
            other = rng.choice(self.mentions[kind])
            return mention[: len(mention) // 2] + other[len(other) // 2 :]
        return mention

    def swap_words(self, words: list[str], rng: random.Random) -> list[str]:
        """Replace a few of these words by random ones."""
        return [rng.choice(self.words) if rng.random() < WORD_SWAP_RATE else word for word in words]


def augment(corpus: Corpus, seed: int, copies: int = 1) -> list[list[str]]:
    """Make copies of a corpus's text in which many entities and a few other words are replaced.

    Args:
        corpus: the labelled training sentences.
        seed: decides the replacements. With one seed, more copies begin with the same sentences as fewer.
        copies: how many times to go through the corpus.

    Returns:
        The tokens of `copies * len(corpus.sentences)` sentences, one whole copy after another.
    """
    spans = [scored_spans(sentence.labels, corpus.scheme) for sentence in corpus.sentences]
    replacements = _collect_replacements(corpus, spans)
    swap_rate = ENTITY_SWAP_RATE if corpus.task == "entities" else DENSE_SWAP_RATE
    rng = random.Random(seed)
    return [
        _augment_sentence(sentence.tokens, entities, replacements, swap_rate, rng)
        for _ in range(copies)
        for sentence, entities in zip(corpus.sentences, spans, strict=True)
    ]


def _collect_replacements(corpus: Corpus, spans: list[list[TokenSpan]]) -> _Replacements:
    mentions: dict[str, dict[tuple[str, ...], None]] = defaultdict(dict)  # the inner one is a set that keeps its order
    words: list[str] = []
    for sentence, entities in zip(corpus.sentences, spans, strict=True):
        position = 0
        for start, end, kind in entities:
            mentions[kind][tuple(sentence.tokens[start:end])] = None
            words += sentence.tokens[position:start]
            position = end
        words += sentence.tokens[position:]
    return _Replacements({kind: list(map(list, distinct)) for kind, distinct in mentions.items()}, words)


def _augment_sentence(
    tokens: list[str], entities: list[TokenSpan], replacements: _Replacements, swap_rate: float, rng: random.Random
) -> list[str]:
    augmented = []
    position = 0
    for start, end, kind in entities:
        augmented += replacements.swap_words(tokens[position:start], rng)
        augmented += replacements.draw_mention(kind, rng) if rng.random() < swap_rate else tokens[start:end]
        position = end
    return augmented + replacements.swap_words(tokens[position:], rng)
