import keras
import numpy as np
import pytest
from keras import ops

from kerascrf.crf.mode import with_compiled_recurrences
from kerascrf.layers import CRF, Bidirectional, CRFModel, recurrent

CELLS = [keras.layers.LSTM, keras.layers.GRU, keras.layers.SimpleRNN]
# Full, right-padded, left-padded, with holes, and empty.
MASK = np.array([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0], [0, 0, 1, 1, 1], [1, 0, 1, 0, 1], [0, 0, 0, 0, 0]], bool)
X = np.random.default_rng(0).normal(size=(5, 5, 3)).astype("float32")
pytestmark = pytest.mark.filterwarnings("ignore:Layer .* does not support masking")  # Keras' own layer
tensorflow_only = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="the tuned path is TensorFlow's")


def twins(cell, **options):
    """Our layer and Keras' own, with the same random weights."""
    layers = [kind(cell(4, return_sequences=True, **options)) for kind in (Bidirectional, keras.layers.Bidirectional)]
    for layer in layers:
        layer.build(X.shape)
        rng = np.random.default_rng(1)
        layer.set_weights([rng.normal(scale=0.5, size=weight.shape) for weight in layers[0].get_weights()])
    return layers


def with_gradients(layer, x, **arguments):
    import tensorflow as tf

    x = tf.convert_to_tensor(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layer(x, **arguments)
        loss = tf.reduce_sum(tf.sin(y * np.arange(1, 9, dtype="float32")))
    return [y, *map(tf.convert_to_tensor, tape.gradient(loss, [x, *(w.value for w in layer.trainable_weights)]))]


def assert_close(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(ops.convert_to_numpy(one), ops.convert_to_numpy(other), rtol=2e-4, atol=2e-4)


@tensorflow_only
@pytest.mark.parametrize("mask", [None, MASK], ids=["unmasked", "masked"])
@pytest.mark.parametrize("cell", CELLS)
def test_outputs_and_gradients_equal_stock_keras(cell, mask):
    ours, stock = twins(cell)
    assert_close(with_gradients(ours, X, mask=mask), with_gradients(stock, X, mask=mask))


@tensorflow_only
def test_the_same_under_xla_with_unknown_axes():
    import tensorflow as tf

    ours, stock = twins(keras.layers.LSTM)
    signature = [tf.TensorSpec([None, None, 3]), tf.TensorSpec([None, None], tf.bool)]
    compiled = tf.function(lambda x, mask: with_gradients(ours, x, mask=mask), signature, jit_compile=True)
    assert_close(compiled(X, MASK), with_gradients(stock, X, mask=MASK))


@tensorflow_only
@pytest.mark.parametrize("shape", [(5, 5), (5, None), (None, 5)])
@pytest.mark.slow
def test_the_same_with_only_the_loops_compiled(shape):
    import tensorflow as tf

    ours, stock = twins(keras.layers.GRU if None in shape else keras.layers.LSTM)
    signature = [tf.TensorSpec([*shape, 3]), tf.TensorSpec(shape, tf.bool)]
    with with_compiled_recurrences():
        graph = tf.function(lambda x, mask: with_gradients(ours, x, mask=mask), signature).get_concrete_function()
    assert_close(graph(tf.constant(X), tf.constant(MASK)), with_gradients(stock, X, mask=MASK))


@tensorflow_only
def test_a_models_own_steps_compile_the_loops_and_a_plain_call_holds_no_xla():
    import tensorflow as tf

    features = keras.Input(X.shape[1:])
    model = CRFModel(features, CRF(3, padded=False)(twins(keras.layers.LSTM)[0](features)))

    def compiled_calls(function):
        operations = tf.function(function).get_concrete_function(X).graph.get_operations()
        return sum("_XlaMustCompile" in operation.node_def.attr for operation in operations)

    assert compiled_calls(model) == 0
    assert compiled_calls(lambda x: model.predict_step((x,))) == 3  # each direction, and Viterbi


@tensorflow_only
@pytest.mark.parametrize("cell", CELLS)
def test_packed_sentences_equal_one_sentence_a_row(cell):
    ours, stock = twins(cell)
    mask = np.arange(5) < np.array([3, 1, 5, 2, 1])[:, None]
    packed = np.concatenate([X[mask], np.ones((2, 3), "float32")])[None]
    starts = np.isin(np.arange(14), [0, 3, 4, 9, 11])[None]
    found = with_gradients(ours, packed, mask=np.arange(14)[None] < 12, starts=starts)
    expected = with_gradients(stock, X, mask=mask)
    assert_close(
        [found[0][0, :12], found[1][0, :12], *found[2:]], [expected[0][mask], expected[1][mask], *expected[2:]]
    )


@tensorflow_only
@pytest.mark.parametrize("cell", CELLS[:2])
def test_the_route_to_cudnn_hands_keras_right_padded_rows_that_are_not_empty(cell, monkeypatch):
    ours, stock = twins(cell)
    expected, masks, inner_loop = with_gradients(stock, X, mask=MASK), [], cell.inner_loop

    def spy(self, sequences, initial_state, mask, training=False):
        masks.append(np.asarray(mask))
        return inner_loop(self, sequences, initial_state, mask, training)

    monkeypatch.setattr(recurrent, "_takes_cudnn", lambda: True)
    monkeypatch.setattr(cell, "inner_loop", spy)
    assert_close(with_gradients(ours, X, mask=MASK), expected)
    assert [mask.tolist() for mask in masks] == 2 * [(np.arange(5) < np.array([5, 2, 3, 3, 1])[:, None]).tolist()]


@tensorflow_only
def test_a_gpu_takes_cudnn():
    import tensorflow as tf

    if not tf.config.list_physical_devices("GPU"):
        pytest.skip("there is no GPU")
    ours, _ = twins(keras.layers.LSTM)
    graph = tf.function(lambda: ours(X, mask=MASK))
    assert "CudnnRNN" in str(graph.get_concrete_function().graph.as_graph_def())


@pytest.mark.parametrize("options", [{}, {"activation": "relu"}, {"use_bias": False}, {"recurrent_dropout": 0.5}])
def test_any_options_give_what_keras_gives(options):
    ours, stock = twins(keras.layers.LSTM, **options)
    assert_close([ours(X, mask=ops.convert_to_tensor(MASK))], [stock(X, mask=ops.convert_to_tensor(MASK))])


def test_the_mask_reaches_a_second_layer_and_survives_saving(tmp_path):
    ids = keras.Input((None,), dtype="int32")
    x = keras.layers.Embedding(9, 3, mask_zero=True)(ids)
    for _ in range(2):
        x = Bidirectional(keras.layers.LSTM(4, return_sequences=True, bias_initializer="ones", unit_forget_bias=False))(
            x
        )
    keras.Model(ids, x).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    short, padded = model(np.array([[3, 1, 4]])), model(np.array([[3, 1, 4, 0, 0]]))
    assert_close([padded[:, :3], padded[:, 3:]], [short, np.zeros((1, 2, 8))])
