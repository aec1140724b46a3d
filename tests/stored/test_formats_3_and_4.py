"""Run folders of formats 3 and 4, which every later release must open. Never write them again.

stopped/ is a run on made-up records with intents, stopped while it trained again on its held-out tenth. finished/ has
the models and the inputs of that run, resumed to its end. expected.json holds what its model gave then.
Format 4 also has teacher/, a BiLSTM on a frozen encoder of random weights, and vectors/, a stopped run with random
vectors, whose checkpoint holds a language model.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import kerascrf
from kerascrf import teacher
from kerascrf.training.exporting import export

HERE = Path(__file__).parent


@pytest.fixture(params=["format-3", "format-4"])
def stored(request):
    return HERE / request.param


def as_then(stored):
    return json.loads((stored / "expected.json").read_text("utf-8"))


def assert_as_then(folder, stored, tolerance):
    def about(result):
        return result | {"confidence": pytest.approx(result["confidence"], abs=tolerance)}

    records = as_then(stored)["records"]
    found = kerascrf.load(folder).parse(record["text"] for record in records)
    for record, expected in zip(found, records, strict=True):
        assert record["entities"] == list(map(about, expected["entities"]))
        assert record["intent"] == about(expected["intent"])


def test_it_opens_and_tags(stored):
    assert_as_then(stored / "finished", stored, 1e-4)


@pytest.mark.slow
def test_it_exports_with_its_context_and_intents(stored, tmp_path):
    folder = shutil.copytree(stored / "finished", tmp_path / "run")
    (folder / "model.onnx").unlink()
    export(folder)
    assert_as_then(folder, stored, 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("stored", ["format-3", "format-4", "format-4/vectors"], indirect=True)
def test_it_resumes(stored, tmp_path):
    folder = shutil.copytree(stored / "stopped", tmp_path / "run")
    kerascrf.train(out=folder, resume=True)
    assert json.loads((folder / "metrics.json").read_text())["resumed_from_step"] == as_then(stored)["step"]
    assert_as_then(folder, stored, 0.1)  # another processor rounds the remaining steps otherwise


@pytest.mark.slow
def test_a_teacher_on_a_frozen_encoder_scores_as_then(tmp_path):
    pytest.importorskip("transformers")
    expected = as_then(HERE / "format-4")["teacher"]
    folder = shutil.copytree(HERE / "format-4" / "teacher", tmp_path / "teacher")
    [found] = teacher.scores(folder, [expected["text"]])
    assert found.states.tolist() == expected["states"]
    np.testing.assert_allclose(found.emissions, expected["emissions"], atol=0.3)  # a processor may use bfloat16
