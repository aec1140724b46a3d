"""These skip without a GPU. The first two run on any backend."""

import importlib
import json

import keras
import numpy as np
import pytest

import kerascrf
from kerascrf.layers import CRF, Bidirectional, CRFModel


def has_gpu():
    library = importlib.import_module(keras.backend.backend())
    if library.__name__ == "tensorflow":
        return bool(library.config.list_physical_devices("GPU"))
    return library.cuda.is_available() if library.__name__ == "torch" else library.default_backend() == "gpu"


pytestmark = pytest.mark.skipif(not has_gpu(), reason="needs a GPU")
RNG = np.random.default_rng(0)
LENGTHS = np.array([7, 0, 3, 1, 7, 5])
MASK = np.arange(7) < LENGTHS[:, None]


@pytest.mark.parametrize("cell", [keras.layers.LSTM, keras.layers.GRU])
def test_padded_rows_give_what_each_gives_alone(cell):
    layer, x = Bidirectional(cell(16, return_sequences=True)), RNG.normal(size=(6, 7, 8)).astype("float32")
    found = keras.ops.convert_to_numpy(layer(x, mask=keras.ops.convert_to_tensor(MASK)))
    for row, length in enumerate(LENGTHS):
        if length:
            alone = keras.ops.convert_to_numpy(layer(x[None, row, :length]))[0]
            np.testing.assert_allclose(found[row, :length], alone, atol=3e-3)  # TensorFloat-32 has ten bits
    assert np.isfinite(found).all()


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
def test_a_model_learns_under_mixed_precision_and_its_crf_stays_in_float32(policy):
    words = RNG.integers(1, 10, MASK.shape) * MASK
    keras.config.set_dtype_policy(policy)
    try:
        inputs = keras.Input([None], dtype="int32")
        embedded = keras.layers.Embedding(10, 16, mask_zero=True)(inputs)
        model = CRFModel(inputs, CRF(3)(Bidirectional(keras.layers.LSTM(16, return_sequences=True))(embedded)))
        model.compile(keras.optimizers.Adam(0.05))
        model.fit(words, words % 3, epochs=60, verbose=0)
    finally:
        keras.config.set_dtype_policy("float32")
    assert model.output.dtype == "float32"
    np.testing.assert_array_equal(model.predict(words, verbose=0), words % 3)


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="training needs TensorFlow")
@pytest.mark.slow
def test_a_run_in_mixed_precision_leaves_artifacts_free_of_it_and_of_cudnn(tmp_path):
    kerascrf.train(out=tmp_path, epochs=6, mixed_precision=True)
    assert json.loads((tmp_path / "metrics.json").read_text())["dev"]["f1"] > 0.5
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    [saved] = SavedModel.FromString((tmp_path / "saved_model" / "1" / "saved_model.pb").read_bytes()).meta_graphs
    nodes = [node for function in saved.graph_def.library.function for node in function.node_def]
    assert nodes and not [node.name for node in nodes if "Cudnn" in node.op or "DT_BFLOAT16" in str(node.attr)]
