"""Writing both artifacts, and publishing them only if they agree with the Keras model."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnxruntime
import tensorflow as tf

from kerascrf._system.files import publish
from kerascrf.crf.scan import Tensor
from kerascrf.errors import KerasCRFError
from kerascrf.export.agreement import Outputs, Reference
from kerascrf.export.onnx_file import to_onnx
from kerascrf.export.quantize import quantize
from kerascrf.export.saved_model import save_and_reload
from kerascrf.export.stages import serialise
from kerascrf.export.tracing import Signature, trace
from kerascrf.inference.metadata import to_strings

ONNX_FILE, QUANTIZED_FILE = "model.onnx", "model.int8.onnx"


def write_artifacts(
    model: keras.Model,
    serve: Callable[..., dict[str, Tensor]],
    signature: Signature,
    example: Mapping[str, np.ndarray],
    folder: Path,
    metadata: Mapping[str, Any],
    *,
    quantized: bool = False,
    more_signatures: Callable[[Any], dict[str, Any]] = lambda serving: {},
    as_loaded: Callable[[Path], Outputs] | None = None,
    tag_of_state: np.ndarray | None = None,
) -> None:
    """Write `serve`, which calls `model`, as model.onnx and as the next version under saved_model/.

    Args:
        example: the inputs, by name, on which both artifacts must agree with the model.
        quantized: write model.int8.onnx too. One that is there already is written again in any case.
        more_signatures: makes the SavedModel's further signatures from its default one.
        as_loaded: gives the outputs for `example` from the ONNX file, run as this package runs it.
        tag_of_state: the tag that each of the chain's states is given out as, if several share one.
    """
    _refuse_nan_weights(model)
    tensors = {spec.name: tf.constant(example[spec.name]) for spec in signature}
    reference = Reference(lambda: serve(*tensors.values()), tag_of_state)
    names = list(reference.outputs)

    folder.mkdir(parents=True, exist_ok=True)
    versions = folder / "saved_model"
    version = 1 + max((int(path.name) for path in versions.glob("*") if path.name.isdecimal()), default=0)
    with ExitStack() as drafts:
        onnx_draft = drafts.enter_context(publish(folder / ONNX_FILE))
        onnx_draft.write_bytes(serialise(to_onnx(serve, signature, to_strings(metadata), model.variables)))
        session = onnxruntime.InferenceSession(onnx_draft.read_bytes(), providers=["CPUExecutionProvider"])
        reference.check("ONNX file", dict(zip(names, session.run(names, example), strict=True)))
        del session  # it holds the weights twice
        if as_loaded:
            reference.check("ONNX file, in stages,", as_loaded(onnx_draft))

        # saved_model/ may be a link to another disk, and a failed export does not make it.
        saved_draft = drafts.enter_context(publish(versions / str(version), versions if versions.exists() else folder))
        serving = trace(serve, signature)
        loaded = save_and_reload(model, {"serving_default": serving} | more_signatures(serving), saved_draft, metadata)
        with tf.device("CPU"):
            reference.check("SavedModel", loaded.signatures["serving_default"](**tensors))

        if quantized or (folder / QUANTIZED_FILE).exists():
            quantize(onnx_draft, folder / QUANTIZED_FILE)


def _refuse_nan_weights(model: keras.Model) -> None:
    """No sample of inputs reaches every weight, and tags do not show every NaN."""
    for weight in model.weights:
        if keras.backend.is_float_dtype(weight.dtype) and np.isnan(weight.numpy()).any():
            raise KerasCRFError(
                f"The weight {weight.path} holds NaN, so nothing is exported. Train with a lower learning rate."
            )
