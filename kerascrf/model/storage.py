"""model.keras, written whole and read without running any code from it."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras

import kerascrf.layers  # noqa: F401  # registers the layers
from kerascrf._system.files import publish
from kerascrf._system.terminal import first_line, printable
from kerascrf.errors import KerasCRFError
from kerascrf.inference.metadata import check_version


@contextmanager
def disk_errors() -> Iterator[None]:
    """TensorFlow and HDF5 report a failed write in errors of their own, with the system's words somewhere inside."""
    try:
        yield
    except (KerasCRFError, MemoryError):
        raise
    except Exception as error:
        for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES):
            if os.strerror(number) in str(error):
                raise OSError(number, os.strerror(number)) from error
        raise


def save_model(model: keras.Model, path: Path) -> None:
    with publish(path) as draft:
        model.save(draft)


def load_model(path: Path) -> keras.Model:
    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
        metadata = model.get_layer("crf").metadata
    except Exception as error:
        raise KerasCRFError(printable(f"{path} is damaged, or is no kerascrf model: {first_line(error)}")) from error
    check_version(metadata, path)
    return model
