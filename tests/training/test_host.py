"""`kerascrf.train` and the program that calls it leave each other's global state alone."""

import gc
import logging
import os
import random
import signal
import subprocess
import sys
import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf

import kerascrf
from kerascrf.model.storage import load_model
from kerascrf.training.host import host_preserved, keras_defaults
from kerascrf.training.splits import DEMO

SMALL = {"units": 8, "feature_dim": 8, "char_filters": 8, "epochs": 1}

FRESH_HOST = f"""
import logging, os, random, sys, warnings
import kerascrf

def state():
    return dict(os.environ), list(logging.root.handlers), list(warnings.filters), random.getstate()

before = state()
kerascrf.train(sys.argv[1], sys.argv[2], out=sys.argv[3], **{SMALL})
assert state() == before

import keras, tensorflow as tf
assert keras.layers.Add().name == "add"
assert tf.compat.v1.get_seed(None) == (None, None)
"""


@pytest.fixture(scope="module")
def fresh_host(tmp_path_factory):
    """The run folder and the result of a program in which training is the first to load TensorFlow."""
    out = tmp_path_factory.mktemp("host")
    command = [sys.executable, "-c", FRESH_HOST, DEMO / "dev.txt", DEMO / "test.txt", out]
    return out, subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")


@pytest.fixture
def unusual_host():
    """This process, with settings under which the network would not train, or not be the same."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_float16")
    keras.config.set_floatx("float64")
    keras.config.set_image_data_format("channels_first")
    tf.config.run_functions_eagerly(True)
    yield
    keras.config.set_dtype_policy(policy)
    keras.config.set_floatx("float32")
    keras.config.set_image_data_format("channels_last")
    tf.config.run_functions_eagerly(False)


def draws():
    """The next number of each global generator."""
    return random.random(), np.random.normal(), float(tf.random.uniform(())), float(keras.random.uniform(()))


def settings():
    package_log = logging.getLogger("kerascrf")
    return {
        "keras": (keras.config.dtype_policy().name, keras.config.floatx(), keras.config.image_data_format()),
        "tensorflow": (tf.config.functions_run_eagerly(), tf.config.experimental.tensor_float_32_execution_enabled()),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "logging": [(list(log.handlers), log.level, log.propagate) for log in (logging.root, package_log)],
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
        "gc": (gc.isenabled(), gc.get_threshold()),
        "streams": (sys.stdout, sys.stderr, os.fstat(2).st_ino),
    }


def second_draws(between):
    """What the generators give after a seed, one draw each, and the call."""
    keras.utils.set_random_seed(7)
    draws()
    between()
    return draws()


@pytest.mark.slow
def test_loading_tensorflow_leaves_no_trace_in_a_fresh_host(fresh_host):
    _, result = fresh_host
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_an_unusual_host_keeps_its_state_and_gets_the_same_float32_model(fresh_host, unusual_host, tmp_path):
    before = settings()
    found = second_draws(lambda: kerascrf.train(DEMO / "dev.txt", DEMO / "test.txt", out=tmp_path, **SMALL))
    assert found == second_draws(lambda: None)
    assert settings() == before

    with keras_defaults():
        ours, usual = (load_model(folder / "model.keras") for folder in (tmp_path, fresh_host[0]))
    assert [layer.dtype_policy.name for layer in ours.layers] == [layer.dtype_policy.name for layer in usual.layers]
    for weight, expected in zip(ours.get_weights(), usual.get_weights(), strict=True):
        np.testing.assert_array_equal(weight, expected, strict=True)


def test_the_state_comes_back_after_an_error(unusual_host):
    def fail():
        with pytest.raises(KeyboardInterrupt), host_preserved(), keras_defaults():
            keras.utils.set_random_seed(1)
            os.environ["SET_BY_A_LIBRARY"] = "1"
            raise KeyboardInterrupt

    before = settings()
    assert second_draws(fail) == second_draws(lambda: None)
    assert settings() == before
