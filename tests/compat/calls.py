"""Calls that run alike on tensorflow-addons and on its replacement. As a script, it records the original's answers."""

import pickle
import sys
from pathlib import Path

import numpy as np

# dtype, tokens, lengths
SETTINGS = [
    ("float32", 6, [6, 3, 1, 0]),
    ("float32", 1, [1, 1, 1, 0]),
    ("float16", 6, [6, 3, 1, 0]),
    ("float64", 6, [6, 5, 2, 1]),
]
SIGNATURES = {
    "crf_log_likelihood": "inputs tag_indices sequence_lengths transition_params",
    "crf_log_norm": "inputs sequence_lengths transition_params",
    "crf_sequence_score": "inputs tag_indices sequence_lengths transition_params",
    "crf_unary_score": "tag_indices sequence_lengths inputs",
    "crf_binary_score": "tag_indices sequence_lengths transition_params",
    "crf_filtered_inputs": "inputs tag_bitmap",
    "crf_multitag_sequence_score": "inputs tag_bitmap sequence_lengths transition_params",
    "crf_forward": "inputs state transition_params sequence_lengths",
    "crf_decode": "potentials transition_params sequence_length",
    "crf_constrained_decode": "potentials tag_bitmap transition_params sequence_length",
    "viterbi_decode": "score transition_params",
}
LAYERS = [{}, {"use_boundary": False}, {"use_kernel": False}]
FEATURES = np.random.RandomState(0).normal(size=(4, 6, 3)).astype("float32")
MASK = np.arange(6) < np.array([[6], [3], [1], [5]])
WORDS = np.random.RandomState(0).randint(1, 9, (4, 6)) * MASK
WEIGHTS = np.array([1, 2, 0.5, 1], "float32")


def arguments(name, dtype, tokens, lengths):
    random = np.random.RandomState(tokens)  # its stream is the same in every NumPy
    # Sixteenths add up exactly in float16, so that both libraries see the same best path.
    inputs, transitions, state = (
        random.randint(-40, 40, x).astype(dtype) / 16 for x in ((4, tokens, 3), (3, 3), (4, 3))
    )
    tags = random.randint(0, 3, (4, tokens))
    values = {
        **dict.fromkeys(["inputs", "potentials"], inputs),
        **dict.fromkeys(["sequence_lengths", "sequence_length"], np.array(lengths)),
        "tag_bitmap": (random.random_sample(inputs.shape) < 0.5) | (tags[..., None] == np.arange(3)),
        "transition_params": transitions,
        "tag_indices": tags,
        "score": inputs[0],
        "state": state,
    }
    return {key: values[key] for key in SIGNATURES[name].split()}


def wrapper(tfa, keras, bidirectional):
    words = keras.Input((None,), dtype="int32")
    hidden = bidirectional(keras.layers.LSTM(4, return_sequences=True))(
        keras.layers.Embedding(9, 5, mask_zero=True)(words)
    )
    model = tfa.text.CRFModelWrapper(keras.Model(words, hidden), 3)
    model(WORDS)
    model.compile(keras.optimizers.SGD(0.5), metrics=[keras.metrics.Accuracy()])
    return model


def record():
    import inspect

    import tensorflow as tf
    import tensorflow_addons as tfa

    def plain(x):
        return tf.nest.map_structure(lambda y: y.numpy() if tf.is_tensor(y) else y, x)

    tf.keras.utils.set_random_seed(0)
    answers = {name: list(inspect.signature(getattr(tfa.text, name)).parameters) for name in SIGNATURES}
    for n, setting in enumerate(SETTINGS):
        for name in SIGNATURES:
            given = arguments(name, *setting)
            given = given if name == "viterbi_decode" else tf.nest.map_structure(tf.constant, given)
            answers[name, n] = plain(getattr(tfa.text, name)(**given))
    inputs, tags, lengths, transitions = map(tf.constant, arguments("crf_log_likelihood", *SETTINGS[0]).values())
    with tf.GradientTape() as tape:
        tape.watch([inputs, transitions])
        rows, _ = tfa.text.crf_log_likelihood(inputs, tags, lengths, transitions)
    answers["gradients"] = plain([tf.convert_to_tensor(x) for x in tape.gradient(rows, [inputs, transitions])])
    for n, options in enumerate(LAYERS):
        layer = tfa.layers.CRF(3, boundary_initializer="random_normal", **options)
        outputs = [plain(layer(FEATURES, mask=mask)) for mask in (None, tf.constant(MASK))]
        answers["layer", n] = layer.get_weights(), outputs
    model = wrapper(tfa, tf.keras, tf.keras.layers.Bidirectional)
    model.fit(WORDS, WORDS % 3, epochs=10, verbose=0)
    trained, tags = model.get_weights(), model.predict(WORDS, verbose=0)
    logs = model.train_on_batch(WORDS, WORDS % 3, WEIGHTS, return_dict=True)
    answers["wrapper"] = trained, tags, logs, model.get_weights()
    return answers


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps(record()))
