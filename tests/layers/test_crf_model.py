import subprocess
import sys

import keras
import numpy as np
import pytest

from kerascrf.layers import CRF, Bidirectional, CRFModel, EntityF1

from ..crf.oracles import BACKEND, numpy, tensorflow_only

LABELS = ["O", "B-PER", "I-PER"]
# Word 1 is a name, so only the transitions tell B from I. Word 0 pads.
WORDS = np.random.default_rng(0).integers(1, 4, (16, 6)) * (np.arange(6) < np.arange(16)[:, None] % 7)
TAGS = np.where(WORDS == 0, -100, (WORDS == 1) * (1 + np.pad(WORDS == 1, [(0, 0), (1, 0)])[:, :-1]))
INTENTS = (WORDS[:, 0] == 1).astype("int32")


def tagger(recurrent=False, outputs=lambda slots, intent: slots):
    keras.utils.set_random_seed(0)
    words = keras.Input((None,), dtype="int32")
    hidden = keras.layers.Embedding(4, 8, mask_zero=True)(words)
    if recurrent:
        hidden = Bidirectional(keras.layers.LSTM(4, return_sequences=True))(hidden)
    intent = keras.layers.Dense(2, "softmax", name="intent")(hidden[:, 0])
    return CRFModel(words, outputs(CRF(LABELS, name="slots")(hidden), intent))


def row_losses(model, tags=TAGS):
    crf = model.get_layer("slots")
    return numpy(crf.loss(keras.Model(model.input, crf.output)(WORDS), tags, WORDS > 0))


@pytest.mark.slow
def test_fit_evaluate_predict_and_train_on_in_a_fresh_process(tmp_path):
    model, path = tagger(recurrent=True), tmp_path / "model.keras"
    model.compile(keras.optimizers.Adam(0.1), metrics=["accuracy", EntityF1(LABELS)])
    stop = keras.callbacks.EarlyStopping("val_entity_f1", patience=40)
    logs = model.fit(WORDS, TAGS, 16, 30, 0, [stop], validation_data=(WORDS, TAGS)).history
    assert logs["val_entity_f1"][0] < logs["entity_f1"][-1] == logs["val_accuracy"][-1] == 1
    tags = model.predict(WORDS, verbose=0)
    assert tags.dtype == "int32" and (tags == TAGS.clip(0)).all()

    model.save(path)
    np.savez(tmp_path / "data.npz", words=WORDS, tags=TAGS)
    script = """if True:
        import keras, numpy, kerascrf.layers
        model, data = keras.saving.load_model("model.keras"), numpy.load("data.npz")
        logs = model.fit(data["words"], data["tags"], 16, verbose=0).history
        print(logs["loss"][0], logs["entity_f1"][0], int(model.optimizer.iterations.numpy()))"""
    loss, *rest = subprocess.check_output(
        [sys.executable, "-W", "error::UserWarning", "-c", script], cwd=tmp_path
    ).split()
    assert float(loss) == pytest.approx(logs["val_loss"][-1], abs=1e-4) and rest == [b"1.0", b"31"]


def test_sample_weights_weigh_rows_and_zero_drops_an_illegal_one():
    model, weights, tags = tagger(), np.arange(16, dtype="float32") % 3, TAGS.copy()
    tags[3, 0] = 2
    model.compile(weighted_metrics=["accuracy"])
    logs = model.evaluate(WORDS, tags, 16, 0, weights, return_dict=True)
    assert logs["loss"] == pytest.approx(np.mean(row_losses(model) * weights), rel=1e-5)
    right = (model.predict(WORDS, verbose=0) == tags).sum(1)
    assert logs["accuracy"] == pytest.approx(right @ weights / ((WORDS > 0).sum(1) @ weights))
    model.compile()
    with pytest.raises(ValueError, match="sample_weight: expected one for each row"):
        model.evaluate(WORDS, TAGS, 16, 0, np.ones(WORDS.shape))


@pytest.mark.parametrize(
    "outputs", [lambda *both: list(both), lambda slots, intent: {"slots": slots, "intent": intent}]
)
def test_a_second_output_has_a_loss_of_its_own(outputs, tmp_path):
    model, targets = tagger(outputs=outputs), outputs(TAGS, INTENTS)
    metrics = {"slots": [EntityF1(LABELS)], "intent": ["accuracy"]}
    model.compile("adam", {"intent": "sparse_categorical_crossentropy"}, {"intent": 0.5}, metrics)
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    rows, predicted = row_losses(model), model.predict(WORDS, verbose=0)
    tags, intents = (predicted["slots"], predicted["intent"]) if isinstance(targets, dict) else predicted
    logs = model.train_on_batch(WORDS, targets, return_dict=True)
    assert tags.shape == WORDS.shape and {"slots_entity_f1", "intent_accuracy"} <= set(logs)
    assert logs["slots_loss"] == pytest.approx(rows.mean(), rel=1e-5)
    assert logs["loss"] == pytest.approx(rows.mean() - 0.5 * np.log(intents[range(16), INTENTS]).mean(), rel=1e-5)


@pytest.mark.parametrize("loss", ["mse", ["mse"], [None, "mse"], {"intent": "mse"}, {"slots": None, "intent": "mse"}])
def test_the_other_outputs_loss_can_be_given_in_any_of_keras_ways(loss):
    model = tagger(outputs=lambda *both: list(both))
    model.compile(loss=loss)
    assert model.loss[0].crf.name == "slots" and model.loss[1] == "mse"


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
@pytest.mark.slow
def test_under_mixed_precision_the_crf_stays_in_float32(policy):
    keras.config.set_dtype_policy(policy)
    try:
        model = tagger()
        model.compile(keras.optimizers.Adam(0.1))
        losses = model.fit(WORDS, TAGS, 16, 20, 0).history["loss"]
    finally:
        keras.config.set_dtype_policy("float32")
    assert model.output.dtype == "float32" and losses[-1] < losses[0] / 2


@pytest.mark.parametrize("jit_compile", [False] if BACKEND == "torch" else [False, True])
@pytest.mark.slow
def test_batches_of_different_sizes_and_lengths(jit_compile):
    model = tagger()
    model.compile(keras.optimizers.SGD(0.0), jit_compile=jit_compile)
    batches = [(WORDS[:3, :2], TAGS[:3, :2]), (WORDS[3:], TAGS[3:])]
    logs = model.fit((batch for batch in batches), steps_per_epoch=2, shuffle=False, verbose=0).history
    assert logs["loss"][0] == pytest.approx(row_losses(model).mean(), rel=1e-5)


@tensorflow_only
@pytest.mark.slow
def test_two_replicas_learn_what_one_does():
    script = f"""if True:
        import numpy as np, tensorflow as tf, keras
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2)
        from kerascrf.layers import CRF, CRFModel, EntityF1
        words, tags, found = np.array({WORDS.tolist()}), np.array({TAGS.tolist()}), []
        for strategy in tf.distribute.get_strategy(), tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]):
            keras.utils.set_random_seed(0)
            with strategy.scope():
                inputs = keras.Input((None,), dtype="int32")
                model = CRFModel(inputs, CRF({LABELS})(keras.layers.Embedding(4, 8, mask_zero=True)(inputs)))
                model.compile(keras.optimizers.SGD(0.5), metrics=[EntityF1({LABELS})])
            logs = model.fit(words[:14], tags[:14], 4, 2, 0, shuffle=False).history
            found.append([logs["loss"], *model.get_weights(), model.predict(words[:13], 4, 0)])
        for one, two in zip(*found):
            np.testing.assert_allclose(one, two, atol=1e-4)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="outputs: expected that of a CRF layer"):
        tagger(outputs=lambda slots, intent: intent)
    model = tagger()
    with pytest.raises(ValueError, match="loss: expected none for 'slots'"):
        model.compile(loss="sparse_categorical_crossentropy")
    with pytest.raises(ValueError, match=r"loss: expected values for the outputs \['slots'\]"):
        model.compile(loss={"slot": None})
    model.compile()
    with pytest.raises(ValueError, match="one-hot"):
        model.fit(WORDS, np.eye(3)[TAGS.clip(0)], verbose=0)


@pytest.mark.parametrize("method", ["fit", "train_on_batch"])
def test_class_weights_are_refused_with_the_remedy(method):
    model = tagger()
    model.compile()
    with pytest.raises(ValueError, match=r"class_weight: expected None.*Give sample_weight"):
        getattr(model, method)(WORDS, TAGS, class_weight={0: 1, 1: 1, 2: 100})


@pytest.mark.slow
def test_a_forbidden_gold_path_stops_training_and_leaves_the_model_usable():
    model, tags = tagger(), TAGS.copy()
    tags[10, :2] = [0, 2]
    model.compile(jit_compile=BACKEND != "torch")
    with pytest.raises(ValueError, match="a gold path in training batch 1 is forbidden by the CRF 'slots'"):
        model.fit(WORDS, tags, 8, shuffle=False, verbose=0)
    with pytest.raises(ValueError, match="a gold path in validation batch 1 is forbidden"):
        model.fit(WORDS, TAGS, 8, validation_data=(WORDS, tags), verbose=0)
    with pytest.raises(ValueError, match="a gold path in this batch is forbidden"):
        model.train_on_batch(WORDS[8:], tags[8:])
    assert np.flatnonzero(np.isinf(row_losses(model, tags))).tolist() == [10]
    assert np.isfinite(model.fit(WORDS, TAGS, 8, verbose=0).history["loss"]).all()


@pytest.mark.parametrize("outputs", [lambda *both: list(both), lambda slots, intent: {"b": slots, "a": intent}])
@pytest.mark.slow
def test_a_forbidden_gold_path_is_noticed_beside_a_second_output(outputs):
    model, tags = tagger(outputs=outputs), TAGS.copy()
    tags[10, 0] = 2
    model.compile(loss="sparse_categorical_crossentropy")
    with pytest.raises(ValueError, match="is forbidden by the CRF 'slots'"):
        model.fit(WORDS, outputs(tags, INTENTS), 16, verbose=0)


@pytest.mark.parametrize("kind", ["functional", "sequential", "with a softmax"])
def test_a_plain_model_with_a_cross_entropy_is_told_of_crf_model(kind):
    words = keras.Input((None,), dtype="int32")
    layers = [words, keras.layers.Embedding(4, 8, mask_zero=True), CRF(LABELS)]
    model, loss = keras.Sequential(layers), keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    if kind == "functional":
        model = keras.Model(words, layers[2](layers[1](words)))
    elif kind == "with a softmax":
        model, loss = keras.Sequential([*layers, keras.layers.Activation("softmax")]), "sparse_categorical_crossentropy"
    model.compile(loss=loss)
    # Where Keras builds the model first, it wraps the error in one of its own.
    with pytest.raises((ValueError, RuntimeError), match=r"needs kerascrf\.layers\.CRFModel"):
        model.fit(WORDS, TAGS.clip(0), verbose=0)
    assert model.predict(WORDS, verbose=0).shape == (*WORDS.shape, 3)


def test_a_plain_model_trains_with_the_layers_own_loss():
    crf = CRF(LABELS, padded=False)
    model = keras.Sequential([keras.Input((6,), dtype="int32"), keras.layers.Embedding(4, 8), crf])
    model.compile(loss=lambda tags, emissions: crf.loss(emissions, tags))
    model.fit(WORDS, TAGS.clip(0), 16, verbose=0)
    assert numpy(crf.transitions).any()


def test_a_crf_is_recognised_at_each_of_its_calls():
    crf, features = CRF(LABELS, padded=False), keras.Input((None, 4))
    crf(keras.Input((None, 4)))
    model = CRFModel(features, [crf(features), keras.layers.Dense(3)(features), crf(2 * features)])
    model.compile(loss="mse")
    assert model.loss[0].crf is crf and model.loss[1] == "mse" and model.loss[2].crf is crf
