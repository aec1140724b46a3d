"""Which devices train."""

import contextlib

import tensorflow as tf


def make_strategy(name: str) -> tf.distribute.Strategy:
    """The strategy for a setting. Call it before any operator has run, while the CPU can still be split in two."""
    if tf.distribute.has_strategy():
        return tf.distribute.get_strategy()
    gpus = tf.config.list_physical_devices("GPU")
    if len(gpus) > 1 or (gpus and name == "mirrored"):
        return tf.distribute.MirroredStrategy()
    if name == "auto":
        return tf.distribute.get_strategy()
    with contextlib.suppress(RuntimeError):  # TensorFlow is running already, so its devices stay as they are
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
    return tf.distribute.MirroredStrategy([device.name for device in tf.config.list_logical_devices("CPU")])
