import itertools

import numpy as np
import pytest
import tensorflow as tf

from kerascrf.crf import LinearChain
from kerascrf.data import read
from kerascrf.data.tagset import learn_tagset
from kerascrf.layers.tagger_head import TaggerHead
from kerascrf.text.encoded_corpus import TeacherTargets
from kerascrf.training.losses import rdrop_batch, rdrop_gradient, teacher_divergence

CORPUS = read([(["a", "b", "c"], ["B-X", "?", "O"])])
TAGSET = learn_tagset(CORPUS)
MASK, PATHS = tf.ones((1, 3), tf.bool), np.array(list(itertools.product(range(5), repeat=3)))


def random_head(seed, learn_transitions=True):
    """A head, and emissions for it."""
    rng, head = np.random.default_rng(seed), TaggerHead(TAGSET, {}, learn_transitions)
    head.build((1, 3, 1))
    head.set_weights([rng.normal(size=weight.shape) for weight in head.weights])
    return head, tf.Variable(rng.normal(size=(1, 3, 5)).astype("f"))


def chain(seed):
    head, emissions = random_head(seed)
    return head.chain(emissions, MASK)


def log_probs(one):
    """Of every path."""
    return LinearChain(tf.tile(one.emissions, [len(PATHS), 1, 1]), one.transitions, None, one.start, one.end).log_prob(
        PATHS
    )


def test_an_unknown_label_is_summed_over():
    tags, student = TAGSET.encode([CORPUS.sentences[0].labels]), chain(0)
    labels = np.array(TAGSET.state_labels)[PATHS]
    expected = -np.log(np.exp(log_probs(student))[(labels[:, 0] == "B-X") & (labels[:, 2] == "O")].sum())
    head, emissions = random_head(0)
    assert float(head.loss(emissions, TAGSET.choices[tags][None], MASK)[0]) == pytest.approx(expected, 1e-4)


def test_the_softmax_head_has_the_cross_entropy_of_its_real_tokens():
    head, emissions = random_head(0, learn_transitions=False)
    states, mask = np.array([[4, 0, 2]], np.int32), np.array([[True, True, False]])
    expected = np.sum(tf.nn.sparse_softmax_cross_entropy_with_logits(states, emissions)[:, :2], axis=1)
    np.testing.assert_allclose(head.loss(emissions, states, mask), expected, rtol=1e-5)
    np.testing.assert_allclose(head.loss(emissions, TAGSET.choices[states], mask), expected, rtol=1e-5)


def test_the_divergence_and_its_gradient_are_those_over_all_paths():
    teacher, student = chain(1), chain(2)
    targets = TeacherTargets(None, *(np.asarray(x) for x in (teacher.transitions, teacher.start, teacher.end)))
    taught = log_probs(teacher).numpy()
    legal = np.isfinite(taught)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(student.transitions)
        found = teacher_divergence(targets, teacher.emissions, student)
        expected = tf.reduce_sum(np.exp(taught[legal]) * (taught[legal] - log_probs(student)[legal]))
    assert float(found) == pytest.approx(float(expected), 1e-4)
    for weight in (student.emissions, student.transitions):
        np.testing.assert_allclose(tape.gradient(found, weight), tape.gradient(expected, weight), atol=1e-5)


def test_rdrops_written_gradient_is_that_of_the_divergence_from_the_other_pass_over_all_paths():
    head, _ = random_head(3)
    rng = np.random.default_rng(0)
    emissions = tf.Variable(rng.normal(size=(4, 3, 5)).astype("f"))  # two sentences, then their second passes
    tags, mask = np.array([[1, 3, 0], [0, 4, 4]] * 2, np.int32), np.ones((4, 3), bool)
    rules = head.chain(emissions, mask)
    path_scores = np.asarray(rules.start)[PATHS[:, 0]] + np.asarray(rules.end)[PATHS[:, -1]]
    path_scores += np.asarray(rules.transitions)[PATHS[:, :-1], PATHS[:, 1:]].sum(axis=1)
    paths, path_scores = PATHS[np.isfinite(path_scores)], path_scores[np.isfinite(path_scores)]
    gold = [paths.tolist().index(row) for row in tags.tolist()]

    with tf.GradientTape(persistent=True) as tape:
        written = tf.reduce_sum(head.loss(rdrop_gradient(emissions), tags, mask))
        own = tf.nn.log_softmax(tf.einsum("bts,pts->bp", emissions, tf.one_hot(paths, 5)) + path_scores)
        other = tf.stop_gradient(tf.gather(own, [2, 3, 0, 1]))
        likelihood_loss = -tf.reduce_sum(tf.gather(own, gold, batch_dims=1))
        automatic = likelihood_loss + tf.reduce_sum(tf.exp(other) * (other - own))
    assert float(written) == pytest.approx(float(likelihood_loss), 1e-5)
    np.testing.assert_allclose(tape.gradient(written, emissions), tape.gradient(automatic, emissions), atol=1e-5)


def test_rdrops_passes_share_everything_but_their_noise():
    tags, seeds = np.array([[1, 2], [3, 4]]), np.arange(8).reshape(2, 2, 2)
    doubled = rdrop_batch({"tags": tags, "vectors": [tags], "seeds": seeds})
    np.testing.assert_array_equal(doubled["tags"], [*tags, *tags])
    np.testing.assert_array_equal(doubled["vectors"], [[*tags, *tags]])
    np.testing.assert_array_equal(doubled["seeds"], [[0, 2], [4, 6], [1, 3], [5, 7]])
