from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from kerascrf.data import read
from kerascrf.data.tagset import learn_tagset
from kerascrf.model.lexicon import Lexicon
from kerascrf.settings import Settings
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.training.noise import Noise, hashed_dropout

SEEDS = tf.constant(np.random.default_rng(0).integers(2**32, size=(200, 100), dtype=np.uint32))
ONES = tf.ones((200, 100, 16))

PAIRS = [
    *[(["Ada", "left"], ["B-PER", "O"])] * 900,
    *[(["Bob", "saw"], ["B-PER", "O"])] * 100,
    *[(["Alan", "Turing"], ["B-PER", "I-PER"]), (["Grace", "Hopper"], ["B-PER", "I-PER"])] * 100,
    *[(["to", "Oslo"], ["O", "B-LOC"]), (["New", "York"], ["B-LOC", "I-LOC"])] * 100,
    *[(["Eve", "maybe"], ["B-PER", "?"])] * 100,
]


@pytest.fixture(scope="module")
def corpus():
    sentences = read(PAIRS)
    tagset = learn_tagset(sentences)
    text = EncodedCorpus.of([sentence.tokens for sentence in sentences.sentences])
    tags = np.pad(tagset.encode(sentence.labels for sentence in sentences.sentences), (1, 0))
    return text, tags, tagset, Lexicon(text, Settings(features=("word", "shape")))


def swaps(corpus, rate):
    """How often each sentence turns into each other."""
    text, tags, tagset, lexicon = corpus
    noise = Noise(Settings(swap_entities=rate, word_dropout=0), lexicon, tagset)
    swapped = noise.swap_entities(lexicon.training_text, tags, np.random.default_rng(0))
    after = np.array(text.spellings)[swapped.forms[1:]].reshape(-1, 2)
    return Counter((" ".join(old), " ".join(new)) for (old, _), new in zip(PAIRS, after, strict=True))


def test_an_entity_is_swapped_whole_for_one_of_its_type_and_length_and_nothing_else_changes(corpus):
    changes = {(old, new) for old, new in swaps(corpus, 1.0) if old != new}
    assert changes == {
        ("Ada left", "Bob left"),
        ("Bob saw", "Ada saw"),
        ("Alan Turing", "Grace Hopper"),
        ("Grace Hopper", "Alan Turing"),
    }


@pytest.mark.parametrize("rate", [0.0, 0.4, 1.0])
def test_entities_are_swapped_at_the_rate_and_a_rare_name_is_drawn_as_often_as_a_common_one(corpus, rate):
    assert swaps(corpus, rate)["Ada left", "Bob left"] == pytest.approx(900 * rate / 2, rel=0.15)


def test_word_dropout_takes_rare_features_most_often_and_any_word_at_the_least_rate(corpus):
    _, _, tagset, lexicon = corpus
    noise = Noise(Settings(word_dropout=0.2, rare_dropout=100), lexicon, tagset)
    rows = lexicon.embedding_rows(lexicon.featurize(EncodedCorpus.of([["left", "saw"]])))[1:]
    dropped = noise.word_dropout(np.tile(rows, (20_000, 1, 1)), np.random.default_rng(0))
    is_unknown = dropped == [0, 1]
    assert (is_unknown | (dropped == rows)).all()
    shape_rate = 100 / (100 + 1200)  # 1,200 tokens are in lower case
    np.testing.assert_allclose(is_unknown.mean(axis=0), [[0.2, shape_rate], [0.5, shape_rate]], atol=0.012)


@pytest.mark.parametrize("rate", [0.0, 0.1, 0.5, 0.9])
def test_dropout_zeroes_each_unit_at_the_rate_and_keeps_the_mean(rate):
    found = hashed_dropout(ONES, 1, rate, SEEDS).numpy()
    np.testing.assert_allclose((found == 0).mean(axis=(0, 1)), rate, atol=0.015)
    np.testing.assert_allclose(found[found != 0], 1 / (1 - rate), rtol=1e-6)


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_is_independent_between_units_sites_and_neighbouring_tokens(rate):
    masks = [hashed_dropout(ONES, site, rate, SEEDS).numpy() for site in (-2, -1, 0, 1, 1001)]
    columns = np.concatenate([*masks, np.roll(masks[0], 1, axis=1)], axis=2).reshape(20_000, -1)
    correlations = np.corrcoef(columns.T)[np.triu_indices(columns.shape[1], 1)]
    chance = 1 / np.sqrt(len(columns))
    assert np.abs(correlations).max() < 5 * chance
    assert correlations.std() == pytest.approx(chance, rel=0.1)


def test_a_token_drops_alike_wherever_it_stands():
    whole = hashed_dropout(ONES, 1, 0.5, SEEDS)
    np.testing.assert_array_equal(hashed_dropout(ONES[:3], 1, 0.5, SEEDS[7:10, ::-1]), whole[7:10, ::-1])
