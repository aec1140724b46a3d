"""Choosing the settings that depend on the corpus. Each one's `auto` text in settings.py says its rule in words."""

import logging
import unicodedata
from dataclasses import replace
from typing import Any

from kerascrf.data import Corpus
from kerascrf.settings import BIGRAMS, LINEAR_AFFIXES, LINEAR_FEATURES, Settings
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.text.label_cues import case_dependence, punctuation_dependence

log = logging.getLogger(__name__)

BIGRAM_SHARE = 0.3  # where more of the tokens are single caseless letters, as in Chinese, they get bigrams
WORD_DROPOUT = {"entities": 0.35, "tags": 0.2, "segmentation": 0.1}  # new text has more unknown names than other words
HEAVY_DROPOUT = 0.5
LANGUAGE_MODEL_WEIGHT = 0.3

# A larger corpus gains nothing from a linear tagger.
SMALL_CORPUS_TOKENS = 30_000
SMALL_CORPUS_CHARACTERS = 100_000  # where those are the tokens

# Under R-Drop, a narrow network learns as much as a wide one without it, and tags faster. That ends where it has fewer
# units than there are states to tell apart.
NARROW_UNITS = 64
WIDE_UNITS = 112
SMALL_CORPUS_UNITS = 80  # loses nothing against a wide network, which pays for the linear tagger
PRETRAINED_UNITS = 128

# Under R-Drop, a corpus with so many steps in an epoch needs less dropout, and therefore fewer epochs.
LARGE_CORPUS_STEPS = 250
LARGE_CORPUS_EPOCH_SHARE = 2 / 3

AUGMENTED_TOKENS = 200_000  # about how many a teacher labels in altered copies, if the corpus is no larger
MAX_COPIES = 10

STEPS_PER_EPOCH = 50  # what the batch size aims at, between the next two
SMALL_BATCH = 8
LARGE_BATCH = 32
MAX_STEP_TOKENS = 1536  # long sentences come fewer to a step
MIN_BATCH = 2

# The epochs fall as a power of the steps in one, and faster beyond MANY_STEPS.
EPOCH_SCALE = 80
EPOCH_SCALE_WITH_MORE_FEATURES = 55  # with bigrams or affixes, a corpus is learnt by heart sooner
EPOCH_EXPONENT = -0.2
MANY_STEPS = 1000
MIN_TOTAL_STEPS = 800  # a small corpus is repeated to get so many, for up to MAX_EPOCHS
MIN_EPOCHS = 2
MAX_EPOCHS = 100
MIN_PATIENCE = 3

CASE_AUGMENTATION = 0.33
SMALL_CORPUS_CASE_AUGMENTATION = 0.1  # few words are known, so capitals are the main sign of a name
PRETRAINED_CASE_AUGMENTATION = 0.2  # vectors already tell many names without their capitals
PUNCTUATION_AUGMENTATION = 0.1
MIN_CASED_SHARE = 0.01  # of the tokens; with fewer that have a case, there is nothing to augment


def choose_defaults(
    settings: Settings, text: EncodedCorpus, task: str, states: int, unlabeled_tokens: int = 0
) -> Settings:
    """Fill in the settings that are None, but for those of `choose_augmentation` and the teacher's epochs.

    Args:
        settings: as the user gave them.
        text: the training sentences.
        task: "entities", "tags" or "segmentation".
        states: how many the CRF has.
        unlabeled_tokens: how much further text a teacher labels.
    """
    is_pretrained = _is_pretrained(settings)
    has_longer_tokens = any(len(spelling) > 1 for spelling in text.spellings)
    features = _features(text, task)

    # An epoch also has all that a teacher labels.
    tokens = int(text.lengths.sum())
    mean_length = tokens / len(text.lengths)
    copies = _augmented_copies(settings, tokens, unlabeled_tokens)
    sentences = round(len(text.lengths) * (1 + copies) + unlabeled_tokens / mean_length)
    batch_size = settings.batch_size or _batch_size(sentences, mean_length)
    steps = max(1, sentences / batch_size)

    units = settings.units or _units(text, states, is_pretrained)
    learns_alone = not settings.teacher and not settings.init_from
    is_narrow = learns_alone and not is_pretrained and not _is_small(text) and units <= NARROW_UNITS
    consistency = (is_pretrained or is_narrow) if settings.consistency is None else settings.consistency
    is_large = learns_alone and consistency and steps >= LARGE_CORPUS_STEPS
    epochs = settings.epochs or _epochs(steps, features, LARGE_CORPUS_EPOCH_SHARE if is_large else 1)
    # In a second layer, each direction has already seen the token that it should predict.
    has_language_model = learns_alone and is_pretrained and settings.layers == 1

    chosen: dict[str, Any] = {
        "features": features if is_pretrained else features + _linear_features(text),
        "char_filters": settings.feature_dim if has_longer_tokens else 0,
        "fold_digits": not text.of_characters,  # where a digit is a token, nothing else would tell the network which
        "units": units,
        "augmented_copies": copies if settings.teacher else None,
        "batch_size": batch_size,
        "epochs": epochs,
        "patience": 0 if settings.epochs else max(MIN_PATIENCE, epochs // 3),
        "learning_rate": _learning_rate(settings, is_large),
        "dropout": _dropout(is_narrow, is_large),
        "word_dropout": HEAVY_DROPOUT if is_pretrained else WORD_DROPOUT[task],
        "bigram_dropout": HEAVY_DROPOUT if is_pretrained or task == "entities" else WORD_DROPOUT[task],
        "consistency": consistency,
        "language_model": LANGUAGE_MODEL_WEIGHT if has_language_model else 0.0,
        "swap_entities": 0.2 if task == "entities" else 0.0,
    }
    return replace(settings, **{name: value for name, value in chosen.items() if getattr(settings, name) is None})


def _features(text: EncodedCorpus, task: str) -> list[str]:
    """Choose what is looked up for each token."""
    if text.of_characters:
        return ["word", *BIGRAMS]
    features = ["word", "shape"]
    if task == "tags":
        features += ["prefix", "suffix"]
    is_caseless_letter = [len(spelling) == 1 and unicodedata.category(spelling) == "Lo" for spelling in text.spellings]
    if text.counts[is_caseless_letter].sum() / text.lengths.sum() > BIGRAM_SHARE:
        features += BIGRAMS
    return features


def _linear_features(text: EncodedCorpus) -> list[str]:
    """Choose the linear tagger's features, which only a small corpus gets."""
    if not _is_small(text):
        return []
    if text.of_characters:
        return [name for name in LINEAR_FEATURES if name not in LINEAR_AFFIXES]
    return list(LINEAR_FEATURES)


def _units(text: EncodedCorpus, states: int, is_pretrained: bool) -> int:
    """Choose the recurrent layer's width."""
    if is_pretrained:
        return PRETRAINED_UNITS
    if _is_small(text):
        return SMALL_CORPUS_UNITS
    return NARROW_UNITS if states <= NARROW_UNITS else WIDE_UNITS


def _dropout(is_narrow: bool, is_large: bool) -> float:
    """Choose the rate of dropout, which is lower for a narrow network and for a large corpus."""
    if is_narrow and is_large:
        return 0.3
    return 0.4 if is_narrow or is_large else HEAVY_DROPOUT


def _learning_rate(settings: Settings, is_large: bool) -> float:
    """Choose the highest learning rate, which is lower where the network starts from something learnt."""
    if not _is_pretrained(settings) and not settings.init_from:
        return 8e-3
    return 6e-3 if is_large else 4e-3


def _augmented_copies(settings: Settings, tokens: int, unlabeled_tokens: int) -> int:
    """Choose how many altered copies of the corpus a teacher labels."""
    if settings.augmented_copies is not None:
        return settings.augmented_copies
    if not settings.teacher:
        return 0
    copies = (AUGMENTED_TOKENS - unlabeled_tokens) // tokens
    return max(1, min(copies, MAX_COPIES))


def _batch_size(sentences: int, mean_length: float) -> int:
    """Choose the sentences in a step: fewer in a small corpus, and fewer if they are long."""
    by_count = max(SMALL_BATCH, min(sentences // STEPS_PER_EPOCH, LARGE_BATCH))
    by_length = int(MAX_STEP_TOKENS / mean_length)
    return max(MIN_BATCH, min(by_count, by_length))


def _epochs(steps: float, features: list[str], share: float) -> int:
    """Choose the number of epochs, given the steps in one, as a share of what heavy dropout would need."""
    has_more_features = features != ["word", "shape"]
    scale = EPOCH_SCALE_WITH_MORE_FEATURES if has_more_features else EPOCH_SCALE
    large_corpus_factor = min(1, MANY_STEPS / steps) ** 0.5
    by_size = share * scale * steps**EPOCH_EXPONENT * large_corpus_factor
    for_enough_steps = min(MIN_TOTAL_STEPS / steps, MAX_EPOCHS)
    return max(MIN_EPOCHS, round(max(by_size, for_enough_steps)))


def choose_augmentation(settings: Settings, corpus: Corpus, text: EncodedCorpus) -> Settings:
    """Decide from the training labels whether case and punctuation are augmented, and say what was decided.

    Args:
        settings: a rate that they give stays as it is.
        corpus: the training corpus.
        text: its sentences, encoded.
    """
    case_rate, punctuation_rate = settings.case_augmentation, settings.punctuation_augmentation
    if case_rate is None:
        case_rate = 0.0
        is_cased = [spelling.lower() != spelling.upper() for spelling in text.spellings]
        has_case = text.counts[is_cased].sum() > MIN_CASED_SHARE * text.lengths.sum()
        if has_case and not text.of_characters:
            case_rate = _decide("case", _usual_case_rate(settings, text), case_dependence(corpus))
    if punctuation_rate is None:
        punctuation_rate = 0.0
        # An added mark needs a label, and only among entities is that known: O.
        restricts_outside = any("O" in pair.replace(",", " ").split() for pair in settings.forbid)
        if corpus.task == "entities" and not restricts_outside:
            punctuation_rate = _decide("punctuation", PUNCTUATION_AUGMENTATION, punctuation_dependence(corpus))
    return replace(settings, case_augmentation=case_rate, punctuation_augmentation=punctuation_rate)


def _usual_case_rate(settings: Settings, text: EncodedCorpus) -> float:
    """Choose the rate of case augmentation for labels that do not depend on case."""
    if _is_pretrained(settings):
        return PRETRAINED_CASE_AUGMENTATION
    return SMALL_CORPUS_CASE_AUGMENTATION if _is_small(text) else CASE_AUGMENTATION


def _is_small(text: EncodedCorpus) -> bool:
    limit = SMALL_CORPUS_CHARACTERS if text.of_characters else SMALL_CORPUS_TOKENS
    return bool(text.lengths.sum() <= limit)


def _is_pretrained(settings: Settings) -> bool:
    """Tell whether the network gets pretrained vectors, from a file or from a teacher."""
    return bool(settings.vectors or settings.teacher)


def _decide(what: str, rate: float, dependence: str) -> float:
    """Give `rate`, or 0 if `dependence` says how the labels depend on `what`, and log the choice."""
    name, flag = f"{what.capitalize()} augmentation", f"--{what}-augmentation"
    if dependence:
        log.info("%s is off, since %s. %s %g turns it on.", name, dependence, flag, rate)
        return 0.0
    log.info("%s is on, since the labels do not seem to depend on %s. %s 0 turns it off.", name, what, flag)
    return rate
