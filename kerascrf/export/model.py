"""Exporting a user's own model as a SavedModel and an ONNX file, with the decoder inside."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerascrf._system.quiet import libraries_to
from kerascrf.crf.scan import Tensor
from kerascrf.export.artifacts import write_artifacts
from kerascrf.export.random_inputs import random_inputs
from kerascrf.export.tracing import Signature
from kerascrf.inference.metadata import FORMAT_VERSION


def export_model(model: keras.Model, folder: str | os.PathLike[str], example: Any = None) -> None:
    """Export `model.predict` as `folder`/model.onnx, and as the next version under `folder`/saved_model/.

    Inputs keep the names, shapes and dtypes of the model's `keras.Input`s. A lone output is named `tags`; several
    keep their dictionary keys or their layers' names.

    Args:
        model: a functional model on the TensorFlow backend, such as a `CRFModel`.
        folder: where to write. It is made if it does not exist.
        example: a batch as `predict` takes it, on which both files must agree with the model. By default it is
            random, with ids from the whole range that the model takes.

    Raises:
        KerasCRFError: if a weight or an output is NaN, or a file disagrees with the model. Nothing is written then.
    """
    signature = [tf.TensorSpec(x.shape, x.dtype, x.name) for x in model.inputs]

    def serve(*inputs: Tensor) -> dict[str, Tensor]:
        batch = keras.tree.pack_sequence_as(model.input, inputs)
        outputs = model.predict_step((batch,))
        if isinstance(outputs, dict):
            return dict(outputs)
        flat = keras.tree.flatten(outputs)
        names = ["tags"] if len(flat) == 1 else model.output_names
        return dict(zip(names, flat, strict=True))

    with libraries_to(Path(os.devnull)):
        inputs = random_inputs(model, serve, signature) if example is None else _by_name(example, model, signature)
        write_artifacts(model, serve, signature, inputs, Path(folder), {"format_version": FORMAT_VERSION})


def _by_name(example: Any, model: keras.Model, signature: Signature) -> dict[str, np.ndarray]:
    """Turn a batch in the structure of the model's inputs, or a dict by their names, into arrays of their dtypes."""
    if isinstance(example, Mapping):
        key_of = {x.name: key for key, x in model.input.items()} if isinstance(model.input, Mapping) else {}
        arrays = [example[key_of.get(spec.name, spec.name)] for spec in signature]
    else:
        arrays = [example] if len(signature) == 1 else example
    return {spec.name: np.asarray(x, spec.dtype.as_numpy_dtype) for spec, x in zip(signature, arrays, strict=True)}
