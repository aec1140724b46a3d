"""The settings that depend on the corpus."""

import unicodedata
from collections import Counter
from dataclasses import replace
from typing import Any

from kerascrf.data import Corpus
from kerascrf.settings import BIGRAMS, Settings

STEP_TOKENS = 1536  # long sentences come fewer to a step
LEAST_STEPS = 800


def resolve(settings: Settings, corpus: Corpus) -> Settings:
    """`settings` with a value for each one that is None."""
    counts = Counter(token for sentence in corpus.sentences for token in sentence.tokens)
    tokens, sentences = counts.total(), len(corpus.sentences)
    single = sum(count for token, count in counts.items() if len(token) == 1) / tokens
    caseless = sum(n for token, n in counts.items() if len(token) == 1 and unicodedata.category(token) == "Lo") / tokens
    bigrams = single > 0.9 or caseless > 0.3  # the tokens are characters, or many of them are Chinese ones

    features = ["word", *BIGRAMS * bigrams]
    if single <= 0.9:
        features += ["shape", "prefix", "suffix"] if corpus.task == "tags" else ["shape"]
    batch_size = settings.batch_size or max(2, min(32, max(8, sentences // 50), STEP_TOKENS * sentences // tokens))
    # A small corpus needs more passes to get its steps. With bigrams or affixes, it is learnt by heart sooner.
    passes = (55 if len(features) > 2 else 80) * max(1, sentences / batch_size) ** -0.2
    epochs = settings.epochs or round(max(passes, min(100, LEAST_STEPS * batch_size / sentences)))
    chosen: dict[str, Any] = {
        "features": features,
        "char_filters": 0 if single == 1 else 50 if single > 0.9 else 128,
        "batch_size": batch_size,
        "epochs": epochs,
        "patience": 0 if settings.epochs else max(3, epochs // 3),
        "word_dropout": 0.0 if single > 0.9 else 0.2,
        "swap_entities": 0.2 if corpus.task == "entities" else 0.0,
    }
    return replace(settings, **{name: value for name, value in chosen.items() if getattr(settings, name) is None})
