import keras
import numpy as np
import pytest

from kerascrf.training.state import WeightAverage


def test_the_average_follows_the_latest_eighth_and_leaves_the_weights_as_they_were():
    weight = keras.Variable(np.zeros(1, "float32"))
    average = WeightAverage([weight])
    for step in range(1, 801):
        weight.assign([step])
        average.update(step)
    with average.swapped_in():
        assert weight.numpy() == pytest.approx(800 * 8 / 9, rel=0.01)
    assert weight.numpy() == 800
