"""The timings that need TensorFlow: both artifacts as a client calls them, the chain's methods, and the layers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import keras
import numpy as np
import onnxruntime
import tensorflow as tf
from kept import Figures
from shapes import CHAINS, QUERY, pieces

from kerascrf.compat import tfa
from kerascrf.crf import LinearChain
from kerascrf.layers import CRF, Bidirectional, CRFModel
from kerascrf.text.codepoints import pad
from kerascrf.text.packing import batch_by_length

Timer = Callable[..., float]
METHODS: dict[str, Callable[[LinearChain, Any], Any]] = {
    "log_partition": lambda chain, tags: chain.log_partition(),
    "log_prob": lambda chain, tags: chain.log_prob(tags),
    "partial_log_prob": lambda chain, tags: chain.partial_log_prob(chain.emissions > -1),
    "span_log_prob": lambda chain, tags: chain.span_log_prob(tags, tags == 0),
    "marginals": lambda chain, tags: chain.marginals(),
    "conditionals": lambda chain, tags: chain.conditionals(tags),
    "entropy": lambda chain, tags: chain.entropy(),
    "sample": lambda chain, tags: chain.sample(1, 0),
    "decode": lambda chain, tags: chain.decode(),
    "top_k": lambda chain, tags: chain.top_k(3),
    "log_marginals": lambda chain, tags: chain.log_marginals(),
    "pair_marginals": lambda chain, tags: chain.pair_marginals(),
    "crf_log_likelihood": lambda x, tags: tfa.text.crf_log_likelihood(x.emissions, tags, _lengths(tags), x.transitions),
    "crf_log_norm": lambda x, tags: tfa.text.crf_log_norm(x.emissions, _lengths(tags), x.transitions),
    "crf_sequence_score": lambda x, tags: tfa.text.crf_sequence_score(x.emissions, tags, _lengths(tags), x.transitions),
    "crf_decode": lambda x, tags: tfa.text.crf_decode(x.emissions, x.transitions, _lengths(tags)),
}


def _lengths(tags: Any) -> np.ndarray:
    return np.full(*tags.shape)


def artifacts(run: Path, sentences: list[list[str]], seconds: Timer) -> Figures:
    """Time each artifact, with all outputs: tokens a second in batches of like length, and milliseconds a query."""
    session = onnxruntime.InferenceSession(run / "model.onnx", providers=["CPUExecutionProvider"])
    loaded = tf.saved_model.load(str(run / "saved_model" / "1"))
    lengths, serve = np.array(list(map(len, sentences))), loaded.signatures["serving_default"]
    batches = [pad([sentences[index] for index in members], 24) for members in batch_by_length(lengths, 2048)]
    queries = [pad([query], 24) for query in pieces(sentences, QUERY)[:100]]

    def timed(call: Callable[[dict[str, np.ndarray]], object]) -> list[float]:
        query = median(seconds(partial(call, inputs)) for inputs in queries)
        return [lengths.sum() / seconds(lambda: list(map(call, batches))), 1e3 * query]

    return {
        "onnx": timed(partial(session.run, None)),
        "saved_model": timed(lambda inputs: serve(**{name: tf.constant(x) for name, x in inputs.items()})),
    }


def calls(seconds: Timer) -> Figures:
    """Time the chain's methods, and a whole model with few labels and with many."""
    return {"chain": _methods(seconds), "model": {labels: _model(seconds, labels) for labels in (3, 300)}}


def _methods(seconds: Timer) -> dict[str, list[float]]:
    """Time each of the chain's methods at each shape, in milliseconds, in a `tf.function` with static shapes."""
    rng, found = np.random.default_rng(0), {name: list[float]() for name in METHODS}
    for shape in CHAINS:
        scores = [tf.constant(rng.normal(0, 3, size), tf.float32) for size in (shape, shape[2:] * 2)]
        tags = tf.constant(rng.integers(shape[2], size=shape[:2]), tf.int32)
        for name, method in METHODS.items():
            graph = tf.function(lambda e, t, tags, method=method: method(LinearChain(e, t), tags), autograph=False)
            graph(*scores, tags)
            found[name].append(1e3 * seconds(partial(graph, *scores, tags), 3))
    return found


def _model(seconds: Timer, labels: int) -> dict[str, list[float]]:
    """Time a step of `fit` and of `predict` in tokens a second, for our layers and for Keras' own with a softmax."""
    rng, found = np.random.default_rng(0), {}
    x, tags = rng.integers(1, 5000, (32, 30)), rng.integers(labels, size=(32, 30))
    for name, wrapper in {"ours": Bidirectional, "keras": keras.layers.Bidirectional}.items():
        words = keras.Input((30,), dtype="int32")
        embedded = keras.layers.Embedding(5000, 64, mask_zero=True)(words)
        hidden = wrapper(keras.layers.LSTM(112, return_sequences=True))(embedded)
        if name == "ours":
            model = CRFModel(words, CRF(labels)(hidden))
        else:
            model = keras.Model(words, keras.layers.Dense(labels, "softmax")(hidden))
        model.compile("adam", None if name == "ours" else "sparse_categorical_crossentropy")
        jobs = partial(model.train_on_batch, x, tags), partial(model.predict_on_batch, x)
        found[name] = [x.size / seconds(job, 15) for job in jobs]
    return found
