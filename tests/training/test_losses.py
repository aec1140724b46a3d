import itertools

import numpy as np
import pytest
import tensorflow as tf

from kerascrf.crf import LinearChain
from kerascrf.data import read
from kerascrf.data.tagset import learn_tagset
from kerascrf.layers import CRF
from kerascrf.text.encoded_corpus import Examples, TeacherTargets
from kerascrf.training.losses import Loss, divergence

CORPUS = read([(["a", "b", "c"], ["B-X", "?", "O"])])
TAGSET = learn_tagset(CORPUS)
MASK, PATHS = tf.ones((1, 3), tf.bool), np.array(list(itertools.product(range(5), repeat=3)))


def chain(seed):
    rng, crf = np.random.default_rng(seed), CRF(TAGSET.states)
    crf.build((1, 3, 1))
    crf.set_weights([rng.normal(size=weight.shape) for weight in crf.weights])
    return crf.chain(tf.Variable(rng.normal(size=(1, 3, 5)).astype("f")), MASK)


def log_probs(one):
    """Of every path."""
    return LinearChain(tf.tile(one.emissions, [len(PATHS), 1, 1]), one.transitions, None, one.start, one.end).log_prob(
        PATHS
    )


def test_an_unknown_label_is_summed_over():
    tags, student = TAGSET.encode([CORPUS.sentences[0].labels]), chain(0)
    labels = np.array(TAGSET.state_labels)[PATHS]
    expected = -np.log(np.exp(log_probs(student))[(labels[:, 0] == "B-X") & (labels[:, 2] == "O")].sum())
    assert float(Loss(Examples(None, tags), TAGSET, "crf")(student, {"tags": tags[None]})) == pytest.approx(
        expected, 1e-4
    )


def test_the_divergence_and_its_gradient_are_those_over_all_paths():
    teacher, student = chain(1), chain(2)
    lesson = TeacherTargets(None, *(np.asarray(x) for x in (teacher.transitions, teacher.start, teacher.end)))
    taught = log_probs(teacher).numpy()
    legal = np.isfinite(taught)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(student.transitions)
        found = divergence(lesson, teacher.emissions, student)
        expected = tf.reduce_sum(np.exp(taught[legal]) * (taught[legal] - log_probs(student)[legal]))
    assert float(found) == pytest.approx(float(expected), 1e-4)
    for weight in (student.emissions, student.transitions):
        np.testing.assert_allclose(tape.gradient(found, weight), tape.gradient(expected, weight), atol=1e-5)
