"""The settings that depend on the corpus."""

import logging
import unicodedata
from dataclasses import replace
from typing import Any

from kerascrf.data import Corpus
from kerascrf.settings import BIGRAMS, Settings
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.text.label_cues import case_dependence, punctuation_dependence

log = logging.getLogger(__name__)
CASE_AUGMENTATION, PUNCTUATION_AUGMENTATION = 0.33, 0.1
LEAST_CASED = 0.01  # of the tokens; with fewer that have a case, there is nothing to augment
STEP_TOKENS = 1536  # long sentences come fewer to a step
LEAST_STEPS = 800
HIDING = {"entities": 0.35, "tags": 0.2, "segmentation": 0.1}  # new text has more unknown names than other words
AUGMENTED_TOKENS = 200_000  # about how many a teacher labels in altered copies, if the corpus is no larger


def resolve(settings: Settings, text: EncodedCorpus, task: str, unlabeled_tokens: int = 0) -> Settings:
    """`settings` with a value for each one that is None."""
    counts, tokens, sentences = text.counts, int(text.lengths.sum()), len(text.lengths)
    caseless = counts[[len(x) == 1 and unicodedata.category(x) == "Lo" for x in text.spellings]].sum() / tokens
    characters, pretrained = text.of_characters, bool(settings.vectors or settings.teacher)
    bigrams = characters or caseless > 0.3  # many of the tokens are single Chinese characters

    features = ["word", *BIGRAMS * bool(bigrams)]
    if not characters:
        features += ["shape", "prefix", "suffix"] if task == "tags" else ["shape"]
    copies = settings.augmented_copies
    if copies is None:
        copies = max(1, min(10, (AUGMENTED_TOKENS - unlabeled_tokens) // tokens)) if settings.teacher else 0
    mean_length = tokens / sentences
    sentences = round(sentences * (1 + copies) + unlabeled_tokens / mean_length)
    batch_size = settings.batch_size or max(2, min(32, max(8, sentences // 50), int(STEP_TOKENS / mean_length)))
    # A small corpus needs more passes to get its steps. With bigrams or affixes, it is learnt by heart sooner.
    steps = max(1, sentences / batch_size)
    passes = (55 if len(features) > 2 else 80) * steps**-0.2 * min(1, 1000 / steps) ** 0.5
    epochs = settings.epochs or max(2, round(max(passes, min(100, LEAST_STEPS / steps))))
    chosen: dict[str, Any] = {
        "features": features,
        "char_filters": settings.feature_dim * any(len(spelling) > 1 for spelling in text.spellings),
        "fold_digits": not characters,  # where a digit is a token, nothing else would tell the network which
        "units": 128 if pretrained else 112,
        "augmented_copies": copies if settings.teacher else None,
        "batch_size": batch_size,
        "epochs": epochs,
        "patience": 0 if settings.epochs else max(3, epochs // 3),
        "learning_rate": 4e-3 if pretrained or settings.init_from else 8e-3,
        "word_dropout": 0.5 if pretrained else HIDING[task],
        "bigram_dropout": 0.5 if pretrained or task == "entities" else HIDING[task],
        "consistency": pretrained,
        "swap_entities": 0.2 if task == "entities" else 0.0,
    }
    return replace(settings, **{name: value for name, value in chosen.items() if getattr(settings, name) is None})


def choose_augmentation(settings: Settings, corpus: Corpus, text: EncodedCorpus) -> Settings:
    """Decide from the training labels whether case and punctuation are augmented, and say what was decided."""
    case_rate, mark_rate = settings.case_augmentation, settings.punctuation_augmentation
    if case_rate is None:
        cased = text.counts[[spelling.lower() != spelling.upper() for spelling in text.spellings]].sum()
        sees_case = cased > LEAST_CASED * text.lengths.sum() and not text.of_characters
        case_rate = _decide("case", CASE_AUGMENTATION, case_dependence(corpus)) if sees_case else 0.0
    if mark_rate is None:
        # An added mark needs a label, and only among entities is that known: O.
        is_restricted = any("O" in pair.replace(",", " ").split() for pair in settings.forbid)
        can_add = corpus.task == "entities" and not is_restricted
        mark_rate = _decide("punctuation", PUNCTUATION_AUGMENTATION, punctuation_dependence(corpus)) if can_add else 0.0
    return replace(settings, case_augmentation=case_rate, punctuation_augmentation=mark_rate)


def _decide(what: str, rate: float, dependence: str) -> float:
    name, flag = f"{what.capitalize()} augmentation", f"--{what}-augmentation"
    if dependence:
        log.info("%s is off, since %s. %s %g turns it on.", name, dependence, flag, rate)
        return 0.0
    log.info("%s is on, since the labels do not seem to depend on %s. %s 0 turns it off.", name, what, flag)
    return rate
