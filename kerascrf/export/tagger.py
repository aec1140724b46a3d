"""A run's model.keras as its two artifacts."""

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
from kerascrf.text.codepoints import pad

LENGTHS = tf.TensorSpec([None], tf.int32, "lengths")
SIGNATURE = (tf.TensorSpec([None, None, None], tf.int32, "tokens"), LENGTHS)
STRING_SIGNATURE = (tf.TensorSpec([None, None], tf.string, "tokens"), LENGTHS)
AWKWARD = [[], ["a"], ["Ｚoë", "", "\0", "🙂", "北", "京", "3,141.59", "x" * 100]]
CHECKED_SENTENCES, CHECKED_TOKENS = 100, 40


def export_tagger(model: keras.Model, folder: Path, sentences: Sequence[list[str]], quantized: bool = False) -> None:
    """Export a run's model, once the artifacts agree with it on a sample of `sentences`.

    With `quantized`, or if the folder has a model.int8.onnx already, that file is written too.
    """
    neighbours = max(getattr(layer, "neighbours", 0) for layer in model.layers)
    metadata = dict(model.get_layer("crf").metadata) | {NEIGHBOURS: neighbours}
    sample = sentences[:: max(1, len(sentences) // CHECKED_SENTENCES)][:CHECKED_SENTENCES]
    sample = AWKWARD + [tokens[:CHECKED_TOKENS] for tokens in sample]
    example = pad(sample, metadata["max_chars"])
    tagset = model.get_layer("crf").tagset
    tag_of_label = {label: tag for tag, label in enumerate(tagset.labels)}

    def on_strings(serving: Any) -> dict[str, Any]:
        return {"tag": trace(partial(_tag_strings, serving, metadata), STRING_SIGNATURE)}

    def as_loaded(path: Path) -> dict[str, Tensor]:
        found = Tagger(path).predict(sample * (1 + BATCH_TOKENS // example["lengths"].sum()))  # enough to go by word
        real = np.arange(example["tokens"].shape[1]) < example["lengths"][:, None]
        columns = {
            "tags": [tag_of_label[label] for row in found[: len(sample)] for label in row.labels],
            "confidence": [value for row in found[: len(sample)] for value in row.confidence],
            "span_confidence": [value for row in found[: len(sample)] for value in row.span_confidence],
        }
        outputs = {name: np.zeros(real.shape, int if name == "tags" else float) for name in columns}
        for name, values in columns.items():
            outputs[name][real] = values
        return outputs

    write_artifacts(
        model,
        partial(_serve, model),
        SIGNATURE,
        example,
        folder,
        metadata,
        quantized=quantized,
        more_signatures=on_strings,
        as_loaded=as_loaded,
        tag_of_state=np.array([tag_of_label[label] for label in tagset.state_labels]),
    )


def _serve(model: keras.Model, tokens: Tensor, lengths: Tensor) -> dict[str, Tensor]:
    """The model, for inputs that may have an axis of size 0, which runtimes' loops do not take."""
    shape = tf.shape(tokens, tf.int64)
    missing = tf.expand_dims(tf.maximum(1 - shape, 0), 1) * [0, 1]
    outputs = model({"tokens": tf.pad(tokens, missing), "lengths": tf.pad(lengths, missing[:1])})
    return {name: tf.slice(output, np.zeros(2, np.int64), shape[:2]) for name, output in outputs.items()}


def _tag_strings(serving: Any, metadata: dict[str, Any], tokens: Tensor, lengths: Tensor) -> dict[str, Tensor]:
    """From UTF-8 `tokens` [batch, tokens] to `labels` of that shape, which are empty beyond `lengths`."""
    shape, width = tf.shape(tokens), metadata["max_chars"]
    flat = tf.strings.substr(tf.reshape(tokens, [-1]), 0, 4 * width)
    decoded = tf.raw_ops.UnicodeDecode(input=flat, input_encoding="UTF-8")
    codes = tf.where(decoded.char_values == 0, 0xFFFD, decoded.char_values)
    codes = tf.RaggedTensor.from_row_splits(codes, decoded.row_splits, validate=False).to_tensor(shape=[None, width])
    outputs = serving(tf.reshape(codes, [shape[0], shape[1], width]), lengths)
    labels = tf.gather(list(metadata["labels"]), outputs["tags"])
    return outputs | {"labels": tf.where(tf.sequence_mask(lengths, shape[1]), labels, "")}
