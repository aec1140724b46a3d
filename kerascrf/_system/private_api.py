"""Every use of a private name of Keras or TensorFlow. Check this module when either pin is raised.

Each function stands here because the library has no public way to do it. Each imports what it needs when it is called,
so that TensorFlow is loaded only on its own backend.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def in_keras_dry_run() -> bool:
    """Return whether Keras is calling a function only to learn the shapes of its results."""
    from keras.src.backend.common.symbolic_scope import in_symbolic_scope

    return in_symbolic_scope()


def nested_layers(layer: Any) -> list[Any]:
    """Return a layer and every layer within it, at any depth. The public `layers` exists on models alone."""
    return list(layer._flatten_layers())


def mark_higher_is_better(metric: Any) -> None:
    """Tell callbacks such as `EarlyStopping` to maximise a metric, so that they need no `mode="max"`."""
    metric._direction = "up"


def keras_global_state() -> dict[str, Any]:
    """Return the live mapping of this thread's dtype policy, seed, seed generator and counters for layer names."""
    from keras.src.backend.common import global_state

    return vars(global_state.GLOBAL_STATE_TRACKER)


def in_xla_function() -> bool:
    """Return whether TensorFlow is tracing a function that has `jit_compile=True`, or one that it calls."""
    import tensorflow as tf

    return tf.__internal__.get_enclosing_xla_context() is not None


def tape_is_recording() -> bool:
    """Return whether any `tf.GradientTape` is open."""
    from tensorflow.python.eager.record import could_possibly_record

    return could_possibly_record()


@contextmanager
def tensorflow_seeds_preserved() -> Iterator[None]:
    """Put back TensorFlow's global seed, and the generator of its operators' seeds, after the block."""
    from tensorflow.python.eager import context

    state = context.context()
    seed, generator = state._seed, getattr(state, "_rng", None)
    try:
        yield
    finally:
        state._seed, state._rng = seed, generator
