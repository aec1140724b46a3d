import pytest

from kerascrf.settings import LINEAR_FEATURES, Settings
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.training.defaults import SMALL_CORPUS_CHARACTERS, SMALL_CORPUS_TOKENS, choose_defaults


@pytest.mark.parametrize(
    ("token", "count", "vectors", "expected"),
    [
        ("word", SMALL_CORPUS_TOKENS, (), LINEAR_FEATURES),
        ("word", SMALL_CORPUS_TOKENS + 1, (), ()),
        ("word", 100, ("words.vec",), ()),
        ("字", SMALL_CORPUS_CHARACTERS, (), ("linear_word", "linear_shape")),
        ("字", SMALL_CORPUS_CHARACTERS + 1, (), ()),
    ],
)
def test_a_small_corpus_gets_a_linear_tagger_unless_there_are_vectors(token, count, vectors, expected):
    settings = choose_defaults(Settings(vectors=vectors), EncodedCorpus.of([[token]] * count), "entities", 5)
    assert tuple(name for name in settings.features if name in LINEAR_FEATURES) == expected


@pytest.mark.parametrize(
    ("given", "sentences", "states", "expected"),
    [
        ({}, 1000, 17, (80, False, 0.5, 0.008, 37)),
        ({}, 4000, 17, (64, True, 0.4, 0.008, 30)),
        ({}, 14_000, 17, (64, True, 0.3, 0.008, 16)),
        ({}, 14_000, 65, (112, False, 0.5, 0.008, 24)),
        ({"units": 200}, 14_000, 17, (200, False, 0.5, 0.008, 24)),
        ({"vectors": ("words.vec",)}, 4000, 17, (128, True, 0.5, 0.004, 30)),
        ({"vectors": ("words.vec",)}, 14_000, 17, (128, True, 0.4, 0.006, 16)),
        ({"vectors": ("words.vec",), "consistency": False}, 14_000, 17, (128, False, 0.5, 0.004, 24)),
    ],
)
def test_width_noise_and_epochs_follow_the_corpus_and_each_other(given, sentences, states, expected):
    text = EncodedCorpus.of([["word"] * 15] * sentences)
    chosen = choose_defaults(Settings(**given), text, "entities", states)
    assert (chosen.units, chosen.consistency, chosen.dropout, chosen.learning_rate, chosen.epochs) == expected
