import numpy as np
import pytest

from kerascrf.data import read
from kerascrf.data.codepoints import pad
from kerascrf.job import DEMO
from kerascrf.model.storage import load_model
from kerascrf.training.calibration import calibrate


def test_an_overconfident_model_is_tempered_and_keeps_its_tags(demo_run):
    model, dev = load_model(demo_run / "model.keras"), read(DEMO / "dev.txt").sentences
    inputs = pad([sentence.tokens for sentence in dev], 24)
    tags = np.asarray(model(inputs)["tags"])
    for weight in model.get_layer("crf").weights:
        weight.assign(weight.numpy() * 1.1**4)
    assert calibrate(model, dev) == pytest.approx(1.1**4, rel=0.11)
    np.testing.assert_array_equal(model(inputs)["tags"], tags)
