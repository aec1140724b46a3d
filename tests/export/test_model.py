import keras
import numpy as np
import onnx
import onnxruntime
import tensorflow as tf

from kerascrf.export import export_model
from kerascrf.layers import CRF, Bidirectional, CRFModel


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
