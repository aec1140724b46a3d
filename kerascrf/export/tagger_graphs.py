"""The graphs of a tagger's artifacts, which depend on its layers and not on its weights."""

from concurrent.futures import Executor, Future, wait
from functools import cache, partial
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf

from kerascrf.crf.scan import Tensor
from kerascrf.export.onnx_file import to_onnx
from kerascrf.export.onnx_weights import bind_weights
from kerascrf.export.saved_model import DEFAULT_SIGNATURE
from kerascrf.export.tracing import trace
from kerascrf.inference.metadata import NEIGHBOURS, SENTENCE_SEPARATOR, to_strings
from kerascrf.layers.tagger_layers import TaggerLayers
from kerascrf.layers.tagger_model import TaggerModel
from kerascrf.text.codepoints import REPLACEMENT_CHARACTER

LENGTHS = tf.TensorSpec([None], tf.int32, "lengths")
SIGNATURE = (tf.TensorSpec([None, None, None], tf.int32, "tokens"), LENGTHS)
STRING_SIGNATURE = (tf.TensorSpec([None, None], tf.string, "tokens"), LENGTHS)
MAX_UTF8_BYTES = 4  # of one character


class TaggerGraphs:
    """Traces and converts a tagger's graphs once, and fills them with the weights of any model that `fits`.

    Args:
        model: has the layers. `for_saved_model` overwrites its weights, if it is given another model.
    """

    def __init__(self, model: TaggerModel) -> None:
        self._model = model
        self._weight_names = [f"{weight.name}_{number}" for number, weight in enumerate(model.weights)]
        self._onnx_template, self._signatures = cache(self._convert), cache(self._trace)
        self._jobs: list[Future[Any]] = []

    def make_ahead(self, executor: Executor) -> None:
        """Have another thread make the graphs. Should it fail, the error comes again when they are needed."""
        self._jobs = [executor.submit(self._onnx_template), executor.submit(self._signatures)]

    def fits(self, model: TaggerModel, smaller_tables: bool = False) -> bool:
        """Tell whether a model of the same run has weights of the same shapes, or perhaps a smaller vocabulary."""
        wait(self._jobs[:1])  # a model that does not fit is converted next, and tf2onnx is not thread-safe
        ours, theirs = ([tuple(weight.shape) for weight in each.weights] for each in (self._model, model))
        if not smaller_tables or len(ours) != len(theirs):
            return ours == theirs
        return all(np.less_equal(their, our).all() for their, our in zip(theirs, ours, strict=True))

    def to_onnx(self, model: TaggerModel) -> onnx.ModelProto:
        """Give the ONNX model of a tagger that `fits`, with smaller tables or not."""
        wait(self._jobs[:1])
        values = map(_enlarged, model.weights, self._model.weights)
        onnx_model = bind_weights(self._onnx_template(), dict(zip(self._weight_names, values, strict=True)))
        onnx.helper.set_model_props(onnx_model, to_strings(artifact_metadata(model)))
        return onnx_model

    def for_saved_model(self, model: TaggerModel) -> tuple[keras.Model, dict[str, Any]]:
        """Give the SavedModel's signatures for a tagger that `fits`, after the model whose variables they read."""
        wait(self._jobs)
        if model is not self._model:
            self._model.set_weights(model.get_weights())
        return self._model, self._signatures()

    def _convert(self) -> onnx.ModelProto:
        """Convert the tagger to an ONNX model that takes each weight as a further input."""
        weights = self._model.weights
        specs = [tf.TensorSpec(x.shape, x.dtype, name) for x, name in zip(weights, self._weight_names, strict=True)]

        def serve_with(tokens: Tensor, lengths: Tensor, *values: Tensor) -> dict[str, Tensor]:
            with keras.StatelessScope(list(zip(weights, values, strict=True))):
                return serve(self._model.parts, tokens, lengths)

        return to_onnx(serve_with, [*SIGNATURE, *specs], {}, with_cuts=True)

    def _trace(self) -> dict[str, Any]:
        serving = trace(partial(serve, self._model.parts), SIGNATURE)
        on_strings = trace(partial(_tag_strings, serving, artifact_metadata(self._model)), STRING_SIGNATURE)
        return {DEFAULT_SIGNATURE: serving, "tag": on_strings}


def _enlarged(weight: keras.Variable, like: keras.Variable) -> np.ndarray:
    """Pad a table to the shape of a larger vocabulary's, in such a way that every lookup finds what it did.

    A hash table is indexed modulo its size, a power of two, so it is repeated. In the others no index lies beyond the
    end, or one that does is clipped to it.
    """
    padding = [(0, wanted - size) for size, wanted in zip(weight.shape, like.shape, strict=True)]
    if not np.any(padding):
        return weight.numpy()
    return np.pad(weight.numpy(), padding, "wrap" if weight.name == "slots" else "edge")


def artifact_metadata(model: TaggerModel) -> dict[str, Any]:
    """Give the model's own metadata, with what an export adds."""
    neighbours = max(getattr(layer, "neighbours", 0) for layer in model.layers)
    metadata = dict(model.head.metadata) | {NEIGHBOURS: neighbours, "states": list(model.head.tagset.states)}
    if model.parts.reads_documents:
        metadata["sentence_separator"] = SENTENCE_SEPARATOR
    return metadata


def serve(parts: TaggerLayers, tokens: Tensor, lengths: Tensor) -> dict[str, Tensor]:
    """Run the layers, padding any axis of size 0, which runtimes' loops do not take."""
    shape = tf.shape(tokens, tf.int64)
    missing = tf.maximum(1 - shape, 0)
    paddings = tf.expand_dims(missing, 1) * [0, 1]  # [axes, 2]: none before, and what is missing after
    padded = parts.outputs(tf.pad(tokens, paddings), tf.pad(lengths, paddings[:1]))
    return {name: tf.slice(x, np.zeros(x.shape.rank, np.int64), shape[: x.shape.rank]) for name, x in padded.items()}


def _tag_strings(serving: Any, metadata: dict[str, Any], tokens: Tensor, lengths: Tensor) -> dict[str, Tensor]:
    """Run the default signature on UTF-8 `tokens` [batch, tokens], and add `labels` and any `intent_label`."""
    shape, max_chars = tf.shape(tokens), metadata["max_chars"]
    flat = tf.strings.substr(tf.reshape(tokens, [-1]), 0, MAX_UTF8_BYTES * max_chars)
    decoded = tf.raw_ops.UnicodeDecode(input=flat, input_encoding="UTF-8")
    codes = tf.where(decoded.char_values == 0, ord(REPLACEMENT_CHARACTER), decoded.char_values)
    ragged = tf.RaggedTensor.from_row_splits(codes, decoded.row_splits, validate=False)
    padded = ragged.to_tensor(shape=[None, max_chars])
    outputs = serving(tf.reshape(padded, [shape[0], shape[1], max_chars]), lengths)
    labels = tf.gather(list(metadata["labels"]), outputs["tags"])
    has_label = tf.sequence_mask(lengths, shape[1])
    if "sentence_separator" in metadata:
        has_label &= tokens != SENTENCE_SEPARATOR
    if "intents" in metadata:
        outputs |= {"intent_label": tf.gather(list(metadata["intents"]), outputs["intent"])}
    return outputs | {"labels": tf.where(has_label, labels, "")}
