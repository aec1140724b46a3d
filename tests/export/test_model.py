import keras
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf

from kerascrf import KerasCRFError
from kerascrf.export import export_model
from kerascrf.export.random_inputs import random_inputs
from kerascrf.layers import CRF, Bidirectional, CRFModel


@pytest.mark.slow
def test_a_users_model_exports_with_its_decoder_and_its_second_output(tmp_path, capfd):
    keras.utils.set_random_seed(0)
    ids = keras.Input((None,), dtype="int32", name="ids")
    embedded = keras.layers.Embedding(9, 4, mask_zero=True, embeddings_initializer="he_normal")(ids)
    hidden = Bidirectional(keras.layers.LSTM(4, return_sequences=True))(embedded)
    slots = CRF(["O", "B-X", "I-X"], name="slots")(hidden)
    intent = keras.layers.Dense(2, "softmax", name="intent")(keras.layers.GlobalAveragePooling1D()(hidden))
    model = CRFModel(ids, [slots, intent])
    capfd.readouterr()
    export_model(model, tmp_path)
    assert capfd.readouterr().err == ""
    assert b"_gradient_op_type" not in (tmp_path / "saved_model" / "1" / "saved_model.pb").read_bytes()

    x = np.array([[3, 1, 4, 1, 5, 0], [0, 0, 2, 0, 6, 8], [7, 0, 0, 0, 0, 0]], np.int32)
    tags, intents = model.predict(x, verbose=0)
    assert tags.any()
    saved = tf.saved_model.load(str(tmp_path / "saved_model" / "1"))
    for found in (
        onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["slots", "intent"], {"ids": x}),
        list(map(saved.signatures["serving_default"](ids=tf.constant(x)).get, ["slots", "intent"])),
    ):
        np.testing.assert_array_equal(found[0], tags)
        np.testing.assert_allclose(found[1], intents, atol=1e-5)
    assert "LSTM" in [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node]


def small_model():
    keras.utils.set_random_seed(0)
    ids = keras.Input((None,), dtype="int32", name="ids")
    return CRFModel(ids, CRF(3)(keras.layers.Embedding(9, 4, mask_zero=True, name="words")(ids)))


def test_neither_the_folder_nor_the_temporary_one_is_taken_for_a_glob(tmp_path, monkeypatch):
    folder, model = tmp_path / "张三" / "lr[0.1]", small_model()
    folder.parent.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder.parent))
    monkeypatch.setenv("PROGRAMDATA", str(tmp_path))
    ids = np.array([[8, 3, 0]], np.int32)
    export_model(model, folder, example=ids)
    assert list(tmp_path.iterdir()) == [folder.parent]
    saved = tf.saved_model.load(str((folder / "saved_model" / "1").rename(tmp_path / "moved")))
    np.testing.assert_array_equal(saved.signatures["serving_default"](ids=ids)["tags"], model.predict(ids, verbose=0))


def test_a_nan_weight_is_refused_though_the_example_never_reads_it(tmp_path):
    model = small_model()
    table = model.get_layer("words").embeddings
    table.assign(np.where(np.arange(9)[:, None] == 7, np.nan, table.numpy()))
    with pytest.raises(KerasCRFError, match="embeddings holds NaN"):
        export_model(model, tmp_path, example={"ids": [[1, 2]]})
    assert not list(tmp_path.iterdir())


def test_random_inputs_cover_each_table_from_end_to_end():
    dtypes = {"words": "int32", "cases": "float32", "shifted": "int64", "features": "float32"}
    inputs = {name: keras.Input((None,), dtype=dtype, name=name) for name, dtype in dtypes.items()}
    words = keras.layers.Embedding(30_000, 1)(inputs["words"])
    cases = keras.layers.Embedding(5, 1)(inputs["cases"])
    shifted = keras.layers.Embedding(100, 1)(inputs["shifted"] + 2)
    model = keras.Model(list(inputs.values()), words + cases + shifted + inputs["features"][..., None])
    signature = [tf.TensorSpec(x.shape, x.dtype, x.name) for x in model.inputs]
    found = random_inputs(model, lambda *values: model(list(values)), signature)
    assert (found["words"].min(), found["words"].max()) == (0, 29_999)
    assert np.diff(np.unique(found["words"])).max() < 100
    assert set(found["cases"].flat) == set(range(5)) and set(found["shifted"].flat) == set(range(98))
    assert found["features"].min() < 0 < found["features"].max()
