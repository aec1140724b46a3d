"""Writing and loading a SavedModel at any path.

TensorFlow takes the path of a model's variables for a glob pattern, and on Windows it fails on a path outside ASCII.
It is therefore handed only paths that are free of both, and Python moves the files.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from kerascrf.errors import KerasCRFError

DEFAULT_SIGNATURE = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY
GLOB_CHARACTERS = frozenset("*?[]\\") - {os.sep}


def save_and_reload(model: keras.Model, signatures: dict[str, Any], path: Path, metadata: Mapping[str, Any]) -> Any:
    """Write a SavedModel, and return it as TensorFlow loads it.

    Args:
        model: the Keras model whose weights the signatures read.
        signatures: concrete functions, by the names under which they are served.
        path: the folder to write.
        metadata: is written as assets.extra/kerascrf.json.
    """
    if not _is_safe(path):
        with tempfile.TemporaryDirectory(dir=_safe_folder()) as folder:
            safe_path = Path(folder, "model")
            loaded = save_and_reload(model, signatures, safe_path, metadata)
            shutil.copytree(safe_path, path, copy_function=shutil.copyfile)
        return loaded
    root = tf.Module()
    root.weights = [variable.value for variable in model.variables]
    tf.saved_model.save(root, str(path), signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=False))
    (path / "assets.extra").mkdir()
    (path / "assets.extra" / "kerascrf.json").write_text(json.dumps(metadata, indent=2) + "\n", encoding="utf-8")
    return tf.saved_model.load(str(path))


def _is_safe(path: Path) -> bool:
    """Tell whether TensorFlow can write to a path and read from it."""
    text = str(path.absolute())
    return text.isascii() and GLOB_CHARACTERS.isdisjoint(text)


def _safe_folder() -> Path:
    """Find a place for temporary files that TensorFlow can use. On Windows the usual one holds the user's name."""
    shared = os.environ.get("PROGRAMDATA", "/tmp")
    for folder in map(Path, (tempfile.gettempdir(), shared)):
        if _is_safe(folder) and os.access(folder, os.W_OK):
            return folder
    raise KerasCRFError(
        "TensorFlow needs a folder whose path is ASCII and has none of * ? [ ]. Name one in the environment "
        "variable TMPDIR, and export again."
    )
