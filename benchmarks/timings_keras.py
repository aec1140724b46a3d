"""The timings that need TensorFlow: both artifacts as a client calls them, the chain's methods, and the layers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
import tensorflow as tf
from kept import Figures
from keras_jobs import METHODS, chain_job, random_batches, user_model
from shapes import CHAINS, QUERY, pieces

from kerascrf.text.codepoints import pad
from kerascrf.text.packing import batch_by_length

Timer = Callable[..., float]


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
    return {method: [1e3 * seconds(chain_job(method, shape), 3) for shape in CHAINS] for method in METHODS}


def _model(seconds: Timer, labels: int) -> dict[str, list[float]]:
    """Time a step of `fit` and of `predict` in tokens a second, for our layers and for Keras' own with a softmax."""
    words, tags = random_batches(labels, 1)
    found = {}
    for name in ("ours", "keras"):
        model = user_model(labels, softmax=name == "keras")
        jobs = partial(model.train_on_batch, words, tags), partial(model.predict_on_batch, words)
        found[name] = [words.size / seconds(job, 15) for job in jobs]
    return found
