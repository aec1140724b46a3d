import itertools

import numpy as np
import pytest
import tensorflow as tf

from kerascrf.errors import KerasCRFError
from kerascrf.settings import Settings
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.training.defaults import choose_defaults
from kerascrf.training.language_model import LanguageModel

UNITS, DIM = 3, 4
SENTENCES = [(0, range(3)), (0, range(3, 4)), (1, range(2)), (1, range(2, 6))]  # each one's row and places


def packed(directions):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(2, 6, directions * UNITS + 2)).astype(np.float32)  # the last two are a linear tagger's
    vectors = rng.normal(size=(2, 6, DIM)).astype(np.float32)
    mask, starts = np.zeros((2, 2, 6), bool)
    for row, places in SENTENCES:
        mask[row, places], starts[row, places[0]] = True, True
    return hidden, vectors, mask, starts


@pytest.mark.parametrize("directions", [1, 2])
def test_each_direction_predicts_its_next_token_within_the_sentence(directions):
    hidden, vectors, mask, starts = packed(directions)
    model = LanguageModel(directions, UNITS, DIM)
    expected = 0.0
    for direction, kernel in enumerate(model.weights):
        for row, places in SENTENCES:
            order = list(places)[:: -1 if direction else 1]
            for read, upcoming in itertools.pairwise(order):
                predicted = hidden[row, read, direction * UNITS :][:UNITS] @ kernel.numpy()
                target = vectors[row, upcoming]
                expected += 1 - predicted @ target / np.linalg.norm(predicted) / np.linalg.norm(target)
    assert float(model.loss(*map(tf.constant, (hidden, vectors, mask, starts)))) == pytest.approx(expected, rel=1e-5)


def test_a_word_without_a_vector_teaches_nothing_and_the_vectors_get_no_gradient():
    hidden, vectors, mask, starts = map(tf.constant, packed(2))
    missing = 0 * vectors
    with tf.GradientTape() as tape:
        tape.watch([hidden, missing])
        loss = LanguageModel(2, UNITS, DIM).loss(hidden, missing, mask, starts)
    d_hidden, d_vectors = tape.gradient(loss, [hidden, missing])
    assert d_vectors is None and not d_hidden.numpy().any()


@pytest.mark.parametrize(
    ("given", "weight"),
    [
        ({}, 0),
        ({"vectors": "words.vec"}, 0.3),
        ({"vectors": "words.vec", "layers": 2}, 0),
        ({"vectors": "words.vec", "teacher": "roberta"}, 0),
        ({"vectors": "words.vec", "init_from": "earlier"}, 0),
    ],
)
def test_it_is_on_where_one_layer_learns_from_vectors_alone(given, weight):
    assert choose_defaults(Settings(**given), EncodedCorpus.of([["word"]]), "entities", 5).language_model == weight


@pytest.mark.parametrize("given", [{}, {"vectors": "words.vec", "layers": 2}])
def test_it_is_refused_where_it_could_learn_nothing(given):
    with pytest.raises(KerasCRFError, match="language_model needs vectors and a single layer"):
        Settings(language_model=0.3, **given)
