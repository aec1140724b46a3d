"""The settings that depend on the corpus."""

import unicodedata
from collections import Counter
from dataclasses import replace
from typing import Any

from kerascrf.data import Corpus
from kerascrf.settings import BIGRAMS, Settings


def resolve(settings: Settings, corpus: Corpus) -> Settings:
    """`settings` with a value for each one that is None."""
    counts = Counter(token for sentence in corpus.sentences for token in sentence.tokens)
    tokens, sentences = counts.total(), len(corpus.sentences)
    single = sum(count for token, count in counts.items() if len(token) == 1) / tokens
    caseless = sum(n for token, n in counts.items() if len(token) == 1 and unicodedata.category(token) == "Lo") / tokens
    characters = single > 0.9 or (caseless > 0.3 and single > 0.7)

    batch_size = settings.batch_size or max(2, min(32, max(8, sentences // 50), 1536 * sentences // tokens))
    epochs = settings.epochs or max(4, min(60, round(550 * (sentences / batch_size) ** -0.5)))
    chosen: dict[str, Any] = {
        "features": ("word", *BIGRAMS)
        if single > 0.9
        else ("word", "shape", *BIGRAMS)
        if caseless > 0.1
        else ("word", "shape"),
        "char_filters": 0 if single == 1 else 50,
        "batch_size": batch_size,
        "epochs": epochs,
        "patience": 0 if settings.epochs else max(3, epochs // 3),
        "word_dropout": 0.0 if characters else 0.2,
        "swap_entities": 0.2 if corpus.task == "entities" else 0.0,
    }
    return replace(settings, **{name: value for name, value in chosen.items() if getattr(settings, name) is None})
