"""Writing both artifacts, and publishing them only if they agree with the Keras model."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnxruntime
import tensorflow as tf

from kerascrf.crf import without_xla
from kerascrf.errors import KerasCRFError
from kerascrf.export.onnx_file import to_onnx
from kerascrf.export.stages import serialise
from kerascrf.export.tracing import Signature, trace
from kerascrf.files import publish
from kerascrf.metadata import to_strings
from kerascrf.scan import Tensor

Outputs = Mapping[str, Tensor]


def write_artifacts(
    model: keras.Model,
    serve: Callable[..., dict[str, Tensor]],
    signature: Signature,
    example: Mapping[str, np.ndarray],
    folder: Path,
    metadata: Mapping[str, Any],
    more_signatures: Callable[[Any], dict[str, Any]] = lambda serving: {},
    as_loaded: Callable[[Path], Outputs] | None = None,
) -> None:
    """Write `serve`, which calls `model`, as model.onnx and as the next version under saved_model/.

    `as_loaded` gives some outputs for `example` from the ONNX file, run as this package runs it.
    """
    versions = folder / "saved_model"
    folder.mkdir(parents=True, exist_ok=True)
    version = 1 + max((int(path.name) for path in versions.glob("*") if path.name.isdecimal()), default=0)
    with publish(folder / "model.onnx") as onnx_draft, publish(versions / str(version), folder) as saved_draft:
        onnx_draft.write_bytes(serialise(to_onnx(serve, signature, to_strings(metadata), model.variables)))
        serving = trace(serve, signature)
        _save(model, {"serving_default": serving} | more_signatures(serving), saved_draft, metadata)

        tensors = {spec.name: tf.constant(example[spec.name]) for spec in signature}
        with without_xla():
            expected = serve(*tensors.values())
        session = onnxruntime.InferenceSession(onnx_draft, providers=["CPUExecutionProvider"])
        _compare("ONNX file", expected, dict(zip(expected, session.run(list(expected), example), strict=True)))
        if as_loaded:
            found = as_loaded(onnx_draft)
            _compare("ONNX file, in stages,", {name: expected[name] for name in found}, found)
        loaded = tf.saved_model.load(str(saved_draft))
        _compare("SavedModel", expected, loaded.signatures["serving_default"](**tensors))


def _save(model: keras.Model, signatures: dict[str, Any], path: Path, metadata: Mapping[str, Any]) -> None:
    root = tf.Module()
    root.weights = [variable.value for variable in model.variables]
    tf.saved_model.save(root, str(path), signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=False))
    (path / "assets.extra").mkdir()
    (path / "assets.extra" / "kerascrf.json").write_text(json.dumps(metadata, indent=2) + "\n", encoding="utf-8")


def _compare(artifact: str, expected: Outputs, found: Outputs) -> None:
    """Rounding may break a tie between two paths either way, so one row in fifty may differ, and no more."""
    close: list[Any] = [np.isclose(found[name], values, rtol=0, atol=5e-3) for name, values in expected.items()]
    rows = np.concatenate([flags.reshape(len(flags), -1) for flags in close], axis=1)
    differing = sum(not row.all() for row in rows)
    if differing > len(rows) // 50:
        raise KerasCRFError(
            f"The {artifact} differs from the Keras model on {differing} of {len(rows)} inputs, so "
            "nothing is exported. Weights blown up by too high a learning rate do this; if not, please report it."
        )
