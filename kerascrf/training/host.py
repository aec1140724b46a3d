"""Isolating a training run from the global state of the Python program that calls it, its host."""

import logging
import os
import random
import warnings
from collections.abc import Iterator, MutableMapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from kerascrf._system.private_api import keras_global_state, tensorflow_seeds_preserved
from kerascrf.errors import KerasCRFError

_NO_GRAPPLER = "disable_meta_optimizer"


@contextmanager
def host_preserved() -> Iterator[None]:
    """Put back the global random generators, the environment, the root logger and the warning filters after the block.

    Training seeds the generators, and TensorFlow and the ONNX converter change the rest as they load and run. A handler
    left on the root logger would make the host's own `logging.basicConfig` do nothing.
    """
    root = logging.getLogger()
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        stack.callback(_restore, os.environ, dict(os.environ))
        stack.callback(setattr, root, "handlers", list(root.handlers))
        stack.callback(root.setLevel, root.level)
        stack.enter_context(warnings.catch_warnings())
        yield


@contextmanager
def keras_defaults() -> Iterator[None]:
    """Run the block under the default settings of Keras and TensorFlow, and then put back the host's, with its seeds.

    Grappler, TensorFlow's graph optimiser, is off. It would spend seconds on graphs that XLA compiles anyway, or that
    run only a few times.

    It loads both libraries. One thing cannot be put back: seeding TensorFlow restarts the sequence of each eager
    operator that has its own seed.
    """
    import keras
    import tensorflow as tf

    if keras.config.backend() != "tensorflow":
        raise KerasCRFError(
            f"Training needs Keras on TensorFlow, and here it is on {keras.config.backend()}. "
            "Start the program with KERAS_BACKEND=tensorflow."
        )
    keras_state = keras_global_state()
    with ExitStack() as stack:
        stack.callback(_restore, keras_state, dict(keras_state))
        stack.callback(keras.config.set_floatx, keras.config.floatx())
        stack.callback(keras.config.set_image_data_format, keras.config.image_data_format())
        stack.callback(tf.config.run_functions_eagerly, tf.config.functions_run_eagerly())
        had_no_grappler = tf.config.optimizer.get_experimental_options().get(_NO_GRAPPLER, False)
        stack.callback(tf.config.optimizer.set_experimental_options, {_NO_GRAPPLER: had_no_grappler})
        stack.enter_context(tensorflow_seeds_preserved())
        keras_state.clear()
        keras.config.set_floatx("float32")
        keras.config.set_image_data_format("channels_last")
        tf.config.run_functions_eagerly(False)
        tf.config.optimizer.set_experimental_options({_NO_GRAPPLER: True})
        yield


def _restore(mapping: MutableMapping[str, Any], saved: dict[str, Any]) -> None:
    """Make `mapping` hold what `saved` does. It is never empty in between, since other threads may read it."""
    for key in mapping.keys() - saved.keys():
        del mapping[key]
    mapping.update(saved)
