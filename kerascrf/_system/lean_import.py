"""Importing TensorFlow and Keras without the libraries that they load only because those are installed."""

import importlib
import sys

from kerascrf.keywords import on_command_line

# Together they take a third of the time. They serve data frames, plots and converters that no command uses.
_OPTIONAL_LIBRARIES = ("IPython", "jax", "matplotlib", "pandas", "scipy", "sklearn")


def import_tensorflow() -> None:
    """Import TensorFlow and Keras: in a command, as if `_OPTIONAL_LIBRARIES` were not installed.

    Those can be imported afterwards, but Keras goes on without them, which a program that calls us might not want.
    """
    hidden = [name for name in _OPTIONAL_LIBRARIES if name not in sys.modules] if on_command_line() else []
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None is Python's mark for "not found"
    try:
        importlib.import_module("tensorflow")
        importlib.import_module("keras")
    finally:
        for name in hidden:
            del sys.modules[name]
