"""A user's own model as a SavedModel and an ONNX file, with the decoder inside."""

import os
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from kerascrf.export.artifacts import write_artifacts
from kerascrf.metadata import FORMAT_VERSION
from kerascrf.quiet import libraries_to
from kerascrf.scan import Tensor


def export_model(model: keras.Model, folder: str | os.PathLike[str]) -> None:
    """Write `folder`/model.onnx and the next version under `folder`/saved_model/. Both compute `model.predict`.

    Inputs keep the names, shapes and dtypes of the model's `keras.Input`s. A lone output is named `tags`; several
    keep their dictionary keys or their layers' names. Both files are checked against the model on random inputs.
    """
    signature = [tf.TensorSpec(x.shape, x.dtype, x.name) for x in model.inputs]

    def serve(*inputs: Tensor) -> dict[str, Tensor]:
        outputs = model.predict_step((keras.tree.pack_sequence_as(model.input, inputs),))
        if isinstance(outputs, dict):
            return dict(outputs)
        flat = keras.tree.flatten(outputs)
        return dict(zip(["tags"] if len(flat) == 1 else model.output_names, flat, strict=True))

    rng = np.random.default_rng(0)
    example = {spec.name: _random_input(spec, rng) for spec in signature}
    with libraries_to(Path(os.devnull)):
        write_artifacts(model, serve, signature, example, Path(folder), {"format_version": FORMAT_VERSION})


def _random_input(spec: tf.TensorSpec, rng: np.random.Generator) -> np.ndarray:
    """Floats, or else 0 and 1, which any table of ids holds."""
    shape = [size or (7 if axis else 50) for axis, size in enumerate(spec.shape)]
    values = rng.normal(size=shape) if spec.dtype.is_floating else rng.random(shape) < 0.8
    return values.astype(spec.dtype.as_numpy_dtype)
