"""model.keras, written whole and read without running any code from it."""

from pathlib import Path

import keras

import kerascrf.layers  # noqa: F401  # registers the layers
from kerascrf.errors import KerasCRFError
from kerascrf.files import publish
from kerascrf.metadata import check_version
from kerascrf.terminal import printable


def save_model(model: keras.Model, path: Path) -> None:
    with publish(path) as draft:
        model.save(draft)


def load_model(path: Path) -> keras.Model:
    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
        metadata = model.get_layer("crf").metadata
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise KerasCRFError(printable(f"{path} is damaged, or is no kerascrf model: {cause}")) from error
    check_version(metadata, path)
    return model
