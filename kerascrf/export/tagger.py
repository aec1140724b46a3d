"""Exporting a run's tagger as an ONNX file and a SavedModel."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerascrf.crf.scan import Tensor
from kerascrf.export.artifacts import write_artifacts
from kerascrf.export.tracing import trace
from kerascrf.inference import Tagger
from kerascrf.inference.batches import BATCH_TOKENS
from kerascrf.inference.metadata import NEIGHBOURS
from kerascrf.inference.session import UNSLICED
from kerascrf.text.codepoints import REPLACEMENT_CHARACTER, pad

LENGTHS = tf.TensorSpec([None], tf.int32, "lengths")
SIGNATURE = (tf.TensorSpec([None, None, None], tf.int32, "tokens"), LENGTHS)
STRING_SIGNATURE = (tf.TensorSpec([None, None], tf.string, "tokens"), LENGTHS)
MAX_UTF8_BYTES = 4  # of one character

# The artifacts are checked on these edge cases, and on the first tokens of so many of the run's sentences.
EDGE_CASES = [[], ["a"], ["Ｚoë", "", "\0", "🙂", "北", "京", "3,141.59", "x" * 100]]
CHECKED_SENTENCES, CHECKED_TOKENS = 100, 40


def export_tagger(model: keras.Model, folder: Path, sentences: Sequence[list[str]], quantized: bool = False) -> None:
    """Write a tagger's artifacts, once they agree with the Keras model.

    Args:
        model: the tagger, from `tokens` and `lengths` to `tags`, `confidence` and `span_confidence`.
        folder: gets model.onnx, and the next version under saved_model/.
        sentences: tokenised sentences, on a sample of which the artifacts are checked.
        quantized: write model.int8.onnx too. One that is there already is written again in any case.
    """
    crf = model.get_layer("crf")
    neighbours = max(getattr(layer, "neighbours", 0) for layer in model.layers)
    metadata = dict(crf.metadata) | {NEIGHBOURS: neighbours}
    tag_of_label = {label: tag for tag, label in enumerate(crf.tagset.labels)}

    stride = max(1, len(sentences) // CHECKED_SENTENCES)
    sample = EDGE_CASES + [tokens[:CHECKED_TOKENS] for tokens in sentences[::stride][:CHECKED_SENTENCES]]

    def string_signature(serving: Any) -> dict[str, Any]:
        return {"tag": trace(partial(_tag_strings, serving, metadata), STRING_SIGNATURE)}

    write_artifacts(
        model,
        partial(_serve, model),
        SIGNATURE,
        pad(sample, metadata["max_chars"]),
        folder,
        metadata,
        quantized=quantized,
        more_signatures=string_signature,
        serve_with_cuts=partial(_serve, model, with_cuts=True),
        run_in_stages=partial(_run_in_stages, sample, tag_of_label),
        tag_of_state=np.array([tag_of_label[label] for label in crf.tagset.state_labels]),
    )


def _serve(model: keras.Model, tokens: Tensor, lengths: Tensor, with_cuts: bool = False) -> dict[str, Tensor]:
    """Call the model, padding any axis of size 0, which runtimes' loops do not take.

    With `with_cuts`, the results also hold each output before that padding is sliced off, under the name of its cut.
    """
    shape = tf.shape(tokens, tf.int64)
    missing = tf.maximum(1 - shape, 0)
    paddings = tf.expand_dims(missing, 1) * [0, 1]  # [axes, 2]: none before, and what is missing after
    unsliced = model({"tokens": tf.pad(tokens, paddings), "lengths": tf.pad(lengths, paddings[:1])})
    outputs = {name: tf.slice(output, np.zeros(2, np.int64), shape[:2]) for name, output in unsliced.items()}
    if with_cuts:
        outputs |= {UNSLICED[name]: output for name, output in unsliced.items()}
    return outputs


def _run_in_stages(sentences: list[list[str]], tag_of_label: dict[str, int], path: Path) -> dict[str, np.ndarray]:
    """Tag sentences with an ONNX file as `Tagger` runs it, and return the graph's outputs: each [batch, tokens]."""
    repeats = 1 + BATCH_TOKENS // sum(map(len, sentences))  # enough that each word's features are computed once
    predictions = Tagger(path).predict(sentences * repeats)[: len(sentences)]
    shape = len(sentences), max(map(len, sentences))
    tags, confidence, span_confidence = np.zeros(shape, int), np.zeros(shape), np.zeros(shape)
    for row, prediction in enumerate(predictions):
        length = len(prediction.labels)
        tags[row, :length] = [tag_of_label[label] for label in prediction.labels]
        confidence[row, :length] = prediction.confidence
        span_confidence[row, :length] = prediction.span_confidence
    return {"tags": tags, "confidence": confidence, "span_confidence": span_confidence}


def _tag_strings(serving: Any, metadata: dict[str, Any], tokens: Tensor, lengths: Tensor) -> dict[str, Tensor]:
    """Run the default signature on UTF-8 `tokens` [batch, tokens], and add `labels`, which are empty in the padding."""
    shape, max_chars = tf.shape(tokens), metadata["max_chars"]
    flat = tf.strings.substr(tf.reshape(tokens, [-1]), 0, MAX_UTF8_BYTES * max_chars)
    decoded = tf.raw_ops.UnicodeDecode(input=flat, input_encoding="UTF-8")
    codes = tf.where(decoded.char_values == 0, ord(REPLACEMENT_CHARACTER), decoded.char_values)
    ragged = tf.RaggedTensor.from_row_splits(codes, decoded.row_splits, validate=False)
    padded = ragged.to_tensor(shape=[None, max_chars])
    outputs = serving(tf.reshape(padded, [shape[0], shape[1], max_chars]), lengths)
    labels = tf.gather(list(metadata["labels"]), outputs["tags"])
    return outputs | {"labels": tf.where(tf.sequence_mask(lengths, shape[1]), labels, "")}
