"""Live against tensorflow-addons, whose interpreter KERASCRF_TFA_PYTHON names."""

import inspect
import os
import pickle
import subprocess

import keras
import numpy as np
import pytest

from kerascrf.compat import tfa
from kerascrf.layers import CRF, Bidirectional

from ..crf.oracles import BACKEND, backpropagate, numpy, tensorflow_only
from . import calls


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    python = os.environ.get("KERASCRF_TFA_PYTHON") or pytest.skip("KERASCRF_TFA_PYTHON is not set")
    path = tmp_path_factory.mktemp("tfa") / "answers"
    subprocess.run([python, calls.__file__, path], check=True)
    return pickle.loads(path.read_bytes())


def assert_same(found, expected):
    if isinstance(expected, list | tuple):
        assert type(found) is type(expected)
        for one, other in zip(found, expected, strict=True):
            assert_same(one, other)
        return
    found, expected = numpy(found) if keras.ops.is_tensor(found) else np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    if expected.dtype.kind == "f" or (expected.ndim and BACKEND != "jax"):  # JAX has no int64, nor Python a width
        assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, atol={2: 3e-2, 4: 2e-5, 8: 1e-12}[expected.itemsize])


@pytest.mark.parametrize("setting", range(len(calls.SETTINGS)))
@pytest.mark.parametrize("name", calls.SIGNATURES)
@pytest.mark.slow
def test_a_function_takes_and_gives_what_the_original_does(original, name, setting):
    if BACKEND != "tensorflow" and calls.SETTINGS[setting][0] == "float64":
        pytest.skip("Keras keeps float64 on TensorFlow alone")
    function = getattr(tfa.text, name)
    assert list(inspect.signature(function).parameters) == original[name]
    assert_same(function(**calls.arguments(name, *calls.SETTINGS[setting])), original[name, setting])


@pytest.mark.slow
def test_the_gradients_are_the_originals(original):
    inputs, tags, lengths, transitions = calls.arguments("crf_log_likelihood", *calls.SETTINGS[0]).values()
    _, gradients = backpropagate(
        lambda x, y: tfa.text.crf_log_likelihood(x, tags, lengths, y)[0], [inputs, transitions], np.ones(4)
    )
    assert_same(list(gradients), original["gradients"])


@pytest.mark.parametrize("variant", range(len(calls.LAYERS)))
@pytest.mark.slow
def test_the_layer_takes_the_originals_weights(original, variant):
    weights, outputs = original["layer", variant]
    layer = tfa.layers.CRF.from_config(tfa.layers.CRF(3, **calls.LAYERS[variant]).get_config())
    layer(keras.Input((None, 3)))
    layer.set_weights(weights)
    assert_same([layer(calls.FEATURES, mask=mask) for mask in (None, calls.MASK)], outputs)


@pytest.mark.slow
def test_the_native_layer_takes_them_in_its_own_order(original):
    (transitions, start, end, kernel, bias), (_, (tags, *_)) = original["layer", 0]
    layer = CRF(3)
    layer.build(calls.FEATURES.shape)
    layer.set_weights([kernel, bias, transitions, start, end])
    assert_same(layer.decode(layer(calls.FEATURES, mask=calls.MASK), calls.MASK), tags)


@pytest.mark.slow
def test_a_trained_wrapper_moves_over_and_trains_on_alike(original, tmp_path):
    trained, tags, logs, stepped = original["wrapper"]
    model = calls.wrapper(tfa, keras, Bidirectional)
    model.set_weights(trained)
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    assert_same(model.predict(calls.WORDS, verbose=0), tags)
    if BACKEND == "tensorflow":
        found = model.train_on_batch(calls.WORDS, calls.WORDS % 3, calls.WEIGHTS, return_dict=True)
        assert found == pytest.approx(logs, rel=1e-5)
        assert_same(model.get_weights(), stepped)


@tensorflow_only
@pytest.mark.slow
def test_the_wrapper_fits_a_sequential_model_that_was_never_called():
    keras.utils.set_random_seed(0)
    model = tfa.text.CRFModelWrapper(keras.Sequential([keras.layers.Embedding(9, 5, mask_zero=True)]), units=3)
    model.compile(keras.optimizers.Adam(0.1))
    logs = model.fit(calls.WORDS, calls.WORDS % 3, 3, 10, 0).history
    assert logs["crf_loss"][-1] < logs["loss"][0] / 2


def test_the_wrapper_notices_a_mask_that_keras_dropped():
    with pytest.raises(ValueError, match=r"kerascrf\.layers\.Bidirectional keeps it"), pytest.warns(UserWarning):
        calls.wrapper(tfa, keras, keras.layers.Bidirectional)


def test_left_padding_is_refused_as_in_the_original():
    with pytest.raises(NotImplementedError, match="mask: expected every row to start with a token"):
        tfa.layers.CRF(3)(calls.FEATURES, mask=calls.MASK[:, ::-1].copy())


def test_missing_transitions_are_made():
    inputs, tags, lengths, _ = calls.arguments("crf_log_likelihood", *calls.SETTINGS[0]).values()
    rows, transitions = tfa.text.crf_log_likelihood(inputs, tags, lengths)
    assert_same(tfa.text.crf_log_likelihood(inputs, tags, lengths, transitions)[0], numpy(rows))


@pytest.mark.parametrize("use_kernel", [True, False])
def test_under_mixed_precision_the_layer_stays_in_float32(use_kernel):
    layers = [
        tfa.layers.CRF(3, boundary_initializer="random_normal", use_kernel=use_kernel, dtype=policy)
        for policy in ("float32", "mixed_float16")
    ]
    for layer in layers:
        layer.build(calls.FEATURES.shape)
    layers[1].set_weights(layers[0].get_weights())
    exact, mixed = (layer(calls.FEATURES.astype("float16"), mask=calls.MASK) for layer in layers)
    assert_same(mixed, list(map(numpy, exact)))


@pytest.mark.parametrize("setting", calls.SETTINGS[:2])
@pytest.mark.parametrize("name", ["crf_sequence_score", "crf_log_likelihood"])
def test_tags_may_be_padded_wider_than_the_scores(name, setting):
    function, given = getattr(tfa.text, name), calls.arguments(name, *setting)
    wider = given | {"tag_indices": np.pad(given["tag_indices"], [(0, 0), (0, 2)])}
    assert_same(function(**wider), keras.tree.map_structure(numpy, function(**given)))


def test_the_wrapper_refuses_class_weights():
    model = tfa.text.CRFModelWrapper(keras.Sequential([keras.layers.Embedding(9, 5)]), units=3)
    with pytest.raises(ValueError, match="class_weight: expected None"):
        model.fit(calls.WORDS, calls.WORDS % 3, class_weight={0: 2.0})
