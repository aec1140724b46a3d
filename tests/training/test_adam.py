import keras
import numpy as np
import tensorflow as tf

from kerascrf.training.adam import Adam


def test_it_equals_keras_adamw_and_leaves_unused_rows_alone():
    rng = np.random.default_rng(0)
    start = rng.normal(size=(4, 3)).astype("float32")
    table, dense, twin_rows, twin_dense = (tf.Variable(x) for x in (start, start, start[[2, 0]], start))
    adam = Adam(table, [dense], [1.0], [0.1])
    plain, decaying = keras.optimizers.Adam(0.01), keras.optimizers.AdamW(0.01, weight_decay=0.1)
    for step in range(1, 5):
        d_rows, d_dense = (tf.constant(rng.normal(size=(rows, 3)), tf.float32) for rows in (2, 4))
        adam.apply(tf.constant([2, 0]), d_rows, tf.reshape(d_dense, [-1]), *map(tf.constant, (0.5, 0.01, float(step))))
        plain.apply([0.5 * d_rows], [twin_rows])
        decaying.apply([0.5 * d_dense], [twin_dense])
    np.testing.assert_allclose(dense, twin_dense, atol=1e-6)
    np.testing.assert_allclose(table.numpy()[[2, 0]], twin_rows, atol=1e-6)
    np.testing.assert_array_equal(table.numpy()[[1, 3]], start[[1, 3]])
