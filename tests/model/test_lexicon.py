import numpy as np
import pytest

from kerascrf.model.lexicon import Lexicon
from kerascrf.settings import FEATURES, Settings
from kerascrf.text.codepoints import pad
from kerascrf.text.encoded_corpus import EncodedCorpus

TRAINING = [["Ada", "left", "London", "in", "1843", "."], ["北", "京", "left", "café", "🙂"], ["walking", "tail"]]


def learn(sentences, features, max_chars, limit):
    return Lexicon(EncodedCorpus.of(sentences), Settings(features=features, max_chars=max_chars, max_vocabulary=limit))


@pytest.fixture(scope="module")
def lexicon():
    return learn(TRAINING, FEATURES, max_chars=12, limit=1000)


def row(lexicon, feature, *tokens, at=0):
    return lexicon.embedding_rows(lexicon.featurize(EncodedCorpus.of([tokens])))[1 + at, FEATURES.index(feature)]


@pytest.mark.parametrize(
    ("feature", "seen", "alike"),
    [
        ("word", "London", "LONDON"),
        ("word", "London", "Ｌｏｎｄｏｎ"),
        ("word", "1843", "２０２７"),
        ("word", "café", "CAFÉ"),
        ("word", "🙂", "🙂"),
        ("shape", "London", "Жуковский"),
        ("shape", "北", "沪"),
        ("prefix", "London", "lonely"),
        ("suffix", "walking", "SING"),
    ],
)
def test_tokens_that_fold_alike_share_a_known_row(lexicon, feature, seen, alike):
    assert row(lexicon, feature, alike) == row(lexicon, feature, seen) >= len(FEATURES)


@pytest.mark.parametrize("token", ["Londo", "Londonn", "felt", "184", "沪", "🙃", "", "\0", "x" * 10_000])
def test_an_unseen_word_is_unknown(lexicon, token):
    assert row(lexicon, "word", token) == 0


def test_a_bigram_is_ordered_and_stops_at_the_sentence(lexicon):
    assert row(lexicon, "right", "北", "京") >= len(FEATURES)
    assert row(lexicon, "right", "京", "北") == FEATURES.index("right")
    assert row(lexicon, "right", ".", "北") == FEATURES.index("right")
    assert row(lexicon, "left", "北", "京", at=1) != row(lexicon, "right", "北", "京")


def test_training_sees_the_rows_that_a_padded_batch_gives(lexicon):
    inputs = pad(TRAINING, 12)
    mask = np.arange(6) < inputs["lengths"][:, None]
    inputs["tokens"][~mask] = ord("A")
    keys, *_ = lexicon.keys(inputs["tokens"], mask)
    np.testing.assert_array_equal(
        np.asarray(lexicon.lookup(keys))[mask], lexicon.embedding_rows(lexicon.training_text)[1:]
    )


def test_the_limit_keeps_the_most_frequent():
    lexicon = learn([["a", "b", "b", "c", "c", "c"]], ["word"], max_chars=4, limit=2)
    assert lexicon.embedding_rows(lexicon.training_text)[1:, 0].tolist() == [0, 2, 2, 1, 1, 1]


def test_each_of_many_words_finds_a_row_of_its_own():
    rng = np.random.default_rng(0)
    words = sorted({"".join(letters) for letters in rng.choice(list("abcdefgh"), (50_000, 7))})
    lexicon = learn([words], ["word"], max_chars=8, limit=10**6)
    assert sorted(lexicon.embedding_rows(lexicon.training_text)[1:, 0]) == list(range(1, len(words) + 1))
