"""A run folder of format 1, which every later release must open. Never write it again.

It was stopped in its third epoch of four and then exported, and its SavedModel and logs were removed. The sentences
and the vectors are made up. expected.json holds what its model gave then.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import kerascrf
from kerascrf.training.exporting import export

STORED = Path(__file__).parent / "format-1"
EXPECTED = json.loads((STORED / "expected.json").read_text("utf-8"))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "run")


def assert_as_then(folder):
    found = kerascrf.load(folder).predict(EXPECTED["tokens"])
    assert [each.labels for each in found] == EXPECTED["labels"]
    np.testing.assert_allclose(np.concatenate([each.confidence for each in found]), EXPECTED["confidence"], atol=1e-4)


def test_it_opens_and_tags():
    assert_as_then(STORED)


@pytest.mark.slow
def test_it_exports_uncalibrated_if_its_data_is_gone(folder, caplog):
    (folder / "dev.jsonl").unlink()
    (folder / "model.onnx").unlink()
    export(folder)
    assert_as_then(folder)
    assert "the confidences are not calibrated" in caplog.text


@pytest.mark.slow
def test_it_resumes(folder):
    tagger = kerascrf.train(out=folder, resume=True)
    metrics = json.loads((folder / "metrics.json").read_text())
    assert (metrics["resumed_from_step"], metrics["epochs"]) == (EXPECTED["step"], 4)
    assert tagger.tag(EXPECTED["tokens"][:2]) == EXPECTED["labels"][:2]
