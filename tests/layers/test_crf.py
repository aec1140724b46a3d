import doctest
import os
import subprocess
import sys

import keras
import numpy as np
import pytest

from kerascrf.crf import chain, without_xla
from kerascrf.crf.forward_algorithm_scaled import pairs_for_sweeps
from kerascrf.crf.viterbi_step import pairs_for_viterbi
from kerascrf.layers import CRF, crf, crf_model, metrics, recurrent

from ..crf.oracles import BACKEND, Case, Paths, numpy

LABELS = ["O", "B-PER", "I-PER"]
FEATURES = np.random.default_rng(0).normal(size=(2, 5, 4)).astype("float32")
MASK = np.array([[1, 1, 0, 1, 1], [0, 1, 1, 1, 0]], bool)


def test_the_loss_and_the_decoder_range_over_the_legal_paths():
    layer = CRF(LABELS, forbid=[("O", "O")])
    layer.build(FEATURES.shape)
    layer.set_weights([np.random.default_rng(1).normal(size=w.shape) for w in layer.weights])
    kernel, bias, transitions, start, end = layer.get_weights()
    transitions[0, 2] = transitions[0, 0] = start[2] = -np.inf
    rows = [Paths(Case(FEATURES @ kernel + bias, transitions, start, end, MASK), row) for row in range(2)]
    emissions = layer(FEATURES, mask=MASK)
    tags = numpy(layer.decode(emissions, MASK))
    np.testing.assert_array_equal(tags, [row.tags[row.scores.argmax()] for row in rows])
    np.testing.assert_allclose(numpy(layer.loss(emissions, tags, MASK)), [-x.log_probs.max() for x in rows], atol=1e-5)


@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
def test_skipping_the_illegal_pairs_of_many_labels_changes_no_result(prefixes, monkeypatch):
    monkeypatch.setattr("kerascrf.crf.forward_algorithm_scaled.MOST_LABELS_FOR_DENSE", 0)
    rng = np.random.default_rng(0)
    labels = rng.permutation(["O", *(f"{prefix}-T{kind}" for kind in range(25) for prefix in prefixes)]).tolist()
    layer = CRF(labels, forbid=[("O", "B-T3"), ("I-T4", "I-T4")])
    layer.build(FEATURES.shape)
    layer.set_weights([rng.normal(size=w.shape) for w in layer.weights])
    emissions, mask = rng.normal(size=(20, 12, len(labels))).astype("float32"), rng.random((20, 12)) < 0.8
    skipping = layer.chain(emissions, mask).restrict(rng.random(emissions.shape) < 0.6)
    whole = chain.LinearChain(skipping.emissions, skipping.transitions, mask, skipping.start, skipping.end)
    assert pairs_for_viterbi(skipping.legal) is not None
    assert pairs_for_sweeps(skipping.legal).forward is not None
    tags = numpy(whole.decode())
    np.testing.assert_array_equal(numpy(skipping.decode()), tags)
    for found, expected in zip(skipping.confidences(tags), whole.confidences(tags), strict=True):
        np.testing.assert_allclose(numpy(found), numpy(expected), atol=1e-5)
    np.testing.assert_allclose(numpy(skipping.log_prob(tags)), numpy(whole.log_prob(tags)), atol=1e-4)


@pytest.mark.skipif(BACKEND != "tensorflow", reason="only exported graphs prune")
@pytest.mark.parametrize("spread", [0.1, 3.0, 30.0])
def test_pruning_the_predecessors_among_many_labels_changes_no_path(spread):
    rng = np.random.default_rng(0)
    emissions, mask = rng.normal(0, spread, (8, 9, 140)).astype("float32"), rng.random((8, 9)) < 0.8
    transitions = rng.normal(size=(140, 140)).astype("float32")
    transitions[:70][rng.random((70, 140)) < 0.1] = emissions[0, 4] = -np.inf
    with without_xla():
        found = chain.LinearChain(emissions, transitions, mask).decode()
    np.testing.assert_array_equal(numpy(found), numpy(chain.LinearChain(emissions, transitions, mask).decode()))


def test_without_learnt_transitions_the_constraints_remain():
    layer = CRF(LABELS, padded=False, learn_transitions=False)
    layer(FEATURES)
    assert [weight.name for weight in layer.weights] == ["kernel", "bias"]
    assert numpy(layer.decode(np.tile([0.0, 1, 2], (2, 5, 1)).astype("float32"))).tolist() == [[1, 2, 2, 2, 2]] * 2


def test_a_lost_mask_raises_as_the_model_is_built():
    embedded = keras.layers.Embedding(9, 4)(keras.Input((None,), dtype="int32"))
    for use in (lambda: CRF(3)(embedded), lambda: CRF(3)(FEATURES), lambda: CRF(4).decode(FEATURES)):
        with pytest.raises(ValueError, match="padded=False"):
            use()
    with pytest.raises(ValueError, match="padded=False"):
        CRF(4).chain(FEATURES)
    assert CRF(3, padded=False)(embedded).shape == (None, None, 3)


@pytest.mark.parametrize(
    "layer", [CRF(np.int64(3), forbid=[(0, 1)]), CRF(LABELS, scheme="IOB1", padded=False, learn_transitions=False)]
)
def test_the_config_rebuilds_the_layer(layer):
    again = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    assert again.get_config() == layer.get_config()


@pytest.mark.parametrize("labels", [0, [], "BIO", 2.5, [0, 1], {"O", "B"}, {"B-X": 1, "O": 0}])
def test_labels_are_a_count_or_ordered_names(labels):
    with pytest.raises(ValueError, match="labels_or_count: expected"):
        CRF(labels)


@pytest.mark.parametrize("module", [chain, crf, crf_model, metrics, recurrent])
def test_the_examples_in_the_docstrings_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


@pytest.mark.skipif(BACKEND == "tensorflow", reason="about the other backends")
@pytest.mark.slow
def test_the_layers_import_where_tensorflow_is_missing():
    script = "import sys; sys.modules['tensorflow'] = None; import kerascrf.layers, kerascrf.compat.tfa"
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"KERAS_BACKEND": BACKEND}, check=True)
