import keras
import numpy as np
import pytest

from kerascrf.evaluation.scores import Scores
from kerascrf.training.balance import balance


@pytest.mark.parametrize(
    ("counts", "shift"),
    [
        ([(30, 40), (40, 60), (47, 80), (46, 90), (40, 99)], -0.5),
        ([(30, 40), (29, 40), (29, 41), (90, 90)], 0),
        ([(80, 98), (99, 100)], 0),
    ],
)
def test_the_outside_state_sinks_only_while_recall_lags_and_f1_gains(counts, shift):
    """`counts` are the right and the found entities of 100, at each step."""
    bias = keras.Variable(np.zeros(3, "float32"))
    on_dev = lambda: (Scores(*counts[round(-4 * bias.numpy()[1])], 100, 0, {}), [])  # noqa: E731
    assert balance(bias, 1, on_dev, on_dev()) == on_dev()
    assert bias.numpy().tolist() == [0, shift, 0]
