import keras
import numpy as np
import pytest
import tensorflow as tf

from kerascrf.layers.char_cnn import SMALL_ALPHABET, CharCNN

CHARACTERS = np.array([[[1, 2, 3, 4], [5, 0, 0, 0], [0, 0, 0, 0], [2, 2, 1, 0]]], np.int32)
pytestmark = pytest.mark.parametrize("rows", [6, SMALL_ALPHABET + 1])


def apply(layer, spare=0):
    stream = CHARACTERS[CHARACTERS > 0], np.nonzero(CHARACTERS)[1].astype(np.int32)
    return layer(*(np.pad(x, (0, spare)) for x in stream), np.ones((1, 4), bool))[0]


@pytest.mark.parametrize("spare", [0, 3])
def test_it_is_a_convolution_and_a_maximum_in_outputs_and_gradients(rows, spare):
    layer = CharCNN(rows, 3, 5)
    layer.bias.assign(np.linspace(-0.02, 0.05, 5))

    def plain():
        embedded = [tf.gather(layer.embeddings.value, np.pad(row[row > 0], 1))[None] for row in CHARACTERS[0]]
        filtered = [
            keras.ops.conv(x, layer.kernel)[0] + layer.bias if x.shape[1] > 2 else tf.zeros((1, 5)) for x in embedded
        ]
        return tf.nn.relu(tf.stack([tf.reduce_max(x, 0) for x in filtered]))

    results = []
    for work in (plain, lambda: apply(layer, spare)):
        with tf.GradientTape() as tape:
            output = work()
            loss = tf.reduce_sum(tf.sin(output))
        results.append([output, *tape.gradient(loss, [weight.value for weight in layer.trainable_weights])])
    for expected, found in zip(*results, strict=True):
        np.testing.assert_allclose(tf.convert_to_tensor(found), tf.convert_to_tensor(expected), atol=1e-6)
