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
from kerascrf.errors import KerasCRFError
from kerascrf.export.agreement import Outputs, ReferenceOutputs, StatesOfTags
from kerascrf.export.onnx_file import Serve, serialise, to_onnx
from kerascrf.export.quantize import quantize
from kerascrf.export.saved_model import DEFAULT_SIGNATURE, save_and_reload
from kerascrf.export.tagger_graphs import TaggerGraphs
from kerascrf.export.tracing import Signature, trace
from kerascrf.inference.metadata import to_strings

ONNX_FILE, QUANTIZED_FILE = "model.onnx", "model.int8.onnx"


def write_artifacts(
    model: keras.Model,
    serve: Serve,
    signature: Signature,
    example: Mapping[str, np.ndarray],
    folder: Path,
    metadata: Mapping[str, Any],
    *,
    quantized: bool = False,
    graphs: TaggerGraphs | None = None,
    run_in_stages: Callable[[Path], Outputs] | None = None,
    states_of_tags: StatesOfTags | None = None,
) -> None:
    """Write a model as model.onnx and as the next version under saved_model/, if both agree with it.

    Args:
        model: the Keras model, whose weights the artifacts hold.
        serve: calls `model`, and returns the artifacts' outputs by name.
        signature: the names, shapes and dtypes of the inputs of `serve`.
        example: the inputs, by name, on which both artifacts must agree with the model.
        folder: where to write.
        metadata: what both artifacts say about themselves.
        quantized: write model.int8.onnx too. One that is there already is written again in any case.
        graphs: of a tagger. Any other model's are traced from `serve`.
        run_in_stages: for a tagger, whose ONNX file has named cuts: computes the outputs for `example` from that
            file, cut as this package runs it.
        states_of_tags: as `ReferenceOutputs` takes it.

    Raises:
        KerasCRFError: a weight or an output holds NaN, or an artifact differs from the model. Nothing is written.
    """
    _refuse_nan_weights(model)
    tensors = {spec.name: tf.constant(example[spec.name]) for spec in signature}
    reference = ReferenceOutputs(lambda: serve(*tensors.values()), states_of_tags)

    folder.mkdir(parents=True, exist_ok=True)
    versions = folder / "saved_model"
    numbers = [int(path.name) for path in versions.glob("*") if path.name.isdecimal()]
    next_version = versions / str(1 + max(numbers, default=0))
    with ExitStack() as drafts:
        onnx_draft = drafts.enter_context(publish(folder / ONNX_FILE))
        onnx_model = (
            graphs.to_onnx(model) if graphs else to_onnx(serve, signature, to_strings(metadata), model.variables)
        )
        onnx_draft.write_bytes(serialise(onnx_model))
        del onnx_model  # it holds the weights once more
        reference.check("ONNX file", _run_whole(onnx_draft, list(reference.outputs), example))
        if run_in_stages:
            reference.check("ONNX file, in stages,", run_in_stages(onnx_draft))

        # saved_model/ may be a link to another disk, and a failed export does not make it.
        saved_draft = drafts.enter_context(publish(next_version, versions if versions.exists() else folder))
        holder, signatures = (
            graphs.for_saved_model(model) if graphs else (model, {DEFAULT_SIGNATURE: trace(serve, signature)})
        )
        loaded = save_and_reload(holder, signatures, saved_draft, metadata)
        with tf.device("CPU"):
            reference.check("SavedModel", loaded.signatures[DEFAULT_SIGNATURE](**tensors))

        if quantized or (folder / QUANTIZED_FILE).exists():
            quantize(onnx_draft, folder / QUANTIZED_FILE)


def _run_whole(path: Path, outputs: list[str], inputs: Mapping[str, np.ndarray]) -> Outputs:
    """Run an ONNX file as any client does."""
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    return dict(zip(outputs, session.run(outputs, inputs), strict=True))


def _refuse_nan_weights(model: keras.Model) -> None:
    """Raise if any weight holds NaN. No sample of inputs reaches every weight, and tags do not show every NaN."""
    for weight in model.weights:
        if keras.backend.is_float_dtype(weight.dtype) and np.isnan(weight.numpy()).any():
            raise KerasCRFError(
                f"The weight {weight.path} holds NaN, so nothing is exported. Train with a lower learning rate."
            )
