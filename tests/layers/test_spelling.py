import keras
import numpy as np
import pytest
import tensorflow as tf

from kerascrf.layers.spelling import SMALL_ALPHABET, Spelling

CHARACTERS = np.array([[[1, 2, 3, 4], [5, 0, 0, 0], [0, 0, 0, 0], [2, 2, 1, 0]]], np.int32)
pytestmark = pytest.mark.parametrize("rows", [6, SMALL_ALPHABET + 1])


def test_it_is_a_convolution_and_a_maximum(rows):
    layer = Spelling(rows, 3, 5)
    convolution = keras.layers.Conv1D(5, 3, activation="relu")
    convolution.build((None, None, 3))
    convolution.set_weights([layer.kernel.numpy(), layer.bias.numpy()])
    for row, found in zip(CHARACTERS[0], layer(CHARACTERS)[0], strict=True):
        embedded = layer.embeddings.numpy()[np.pad(row[row > 0], 1)]
        expected = np.max(convolution(embedded[None])[0], axis=0) if row.any() else np.zeros(5)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_stream_equals_padded_tokens_in_outputs_and_gradients(rows):
    layer = Spelling(rows, 3, 5)
    characters, owners = np.pad(CHARACTERS[CHARACTERS > 0], (0, 3)), np.pad(np.nonzero(CHARACTERS)[1], (0, 3))
    results = []
    for work in (lambda: layer(CHARACTERS)[0], lambda: layer.stream(characters, owners.astype(np.int32), 4)):
        with tf.GradientTape() as tape:
            output = work()
            loss = tf.reduce_sum(tf.sin(output))
        results.append([output, *tape.gradient(loss, [weight.value for weight in layer.trainable_weights])])
    for padded, streamed in zip(*results, strict=True):
        np.testing.assert_allclose(tf.convert_to_tensor(streamed), tf.convert_to_tensor(padded), atol=1e-6)
