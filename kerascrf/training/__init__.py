"""The training loop, on `tf.distribute`."""
