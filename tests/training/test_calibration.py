import keras
import numpy as np
import pytest

from kerascrf.data import read
from kerascrf.evaluation.scores import Counts
from kerascrf.model.storage import load_model
from kerascrf.text.codepoints import pad
from kerascrf.training.calibration import DevResult, calibrate, tune_entity_bonus
from kerascrf.training.splits import DEMO
from kerascrf.training.state import Progress


@pytest.mark.parametrize("factor", [1.1**4, 1.1**-6])
def test_a_model_that_is_too_sure_or_too_unsure_is_rescaled_and_keeps_its_tags(demo_run, factor):
    model, dev = load_model(demo_run / "model.keras"), read(DEMO / "dev.txt").sentences
    inputs = pad([sentence.tokens for sentence in dev], 24)
    tags = np.asarray(model(inputs)["tags"])
    for weight in model.get_layer("crf").weights:
        weight.assign(weight.numpy() * factor)
    assert calibrate(model, dev) == pytest.approx(factor, rel=0.11)
    np.testing.assert_array_equal(model(inputs)["tags"], tags)


@pytest.mark.parametrize("labels", [["O", "O"], ["B-NEW", "O"]], ids=["faultless", "unknown to the model"])
def test_next_to_no_evidence_leaves_the_temperature_near_1(demo_run, labels):
    dev = read([(["the", "."], labels)]).sentences
    assert calibrate(load_model(demo_run / "model.keras"), dev) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("counts", "bonus"),
    [
        ([(30, 40), (40, 60), (47, 80), (46, 90), (40, 99)], 1.0),
        ([(30, 40), (29, 40), (29, 41), (90, 90)], 0),
        ([(80, 98), (99, 100)], 0),
    ],
)
def test_each_entity_gets_one_bonus_only_while_recall_lags_and_f1_gains(counts, bonus):
    """`counts` are the right and the found entities of 100, at each step."""
    states = ["O", "B-X", "I-X", "E-X", "S-X"]
    bias = keras.Variable(np.zeros(len(states), "float32"))
    on_dev = lambda: DevResult(Counts(*counts[round(2 * bias.numpy()[1])], 100), [])  # noqa: E731
    assert tune_entity_bonus(bias, states, on_dev, on_dev()) == (on_dev(), bonus)
    assert bias.numpy().tolist() == [0, bonus, 0, 0, bonus]


def test_a_lowered_score_of_o_in_a_checkpoint_of_format_3_is_read_as_a_bonus():
    assert Progress.from_stored({"epochs": 3, "outside_shift": -0.75}) == Progress(epochs=3, entity_bonus=0.75)
