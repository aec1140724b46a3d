import keras
import numpy as np
from keras import ops

from kerascrf.layers.masking import attach_mask, read_mask


def test_the_mask_of_a_keras_layer_is_read():
    embedded = keras.layers.Embedding(4, 2, mask_zero=True)(np.array([[3, 0, 1]]))
    assert ops.convert_to_numpy(read_mask(embedded)).tolist() == [[True, False, True]]
    assert read_mask(ops.ones((1, 3))) is None
    assert read_mask(np.ones((1, 3))) is None


def test_keras_metrics_skip_what_an_attached_mask_hides():
    one_hot = attach_mask(ops.one_hot(np.array([[0, 1, 1]]), 2), ops.convert_to_tensor([[True, False, True]]))
    assert float(keras.metrics.SparseCategoricalAccuracy()(np.array([[0, 0, 1]]), one_hot)) == 1
