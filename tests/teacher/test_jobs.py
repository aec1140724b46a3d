"""A teacher on a frozen encoder. Its CRF needs Keras on PyTorch, so one script trains all that the tests look at."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from kerascrf import KerasCRFError
from kerascrf.data.writing import write
from kerascrf.teacher import check, scores
from kerascrf.teacher.folder import TeacherFolder

pytestmark = pytest.mark.slow

SCRIPT = """
import contextlib, sys
from pathlib import Path
from kerascrf._system import stopping
from kerascrf.data import read
from kerascrf.data.tagset import learn_tagset
from kerascrf.teacher.worker import ProgressBars, recipe
from kerascrf.teacher.worker.fine_tuning import fine_tune

class StoppingBars(ProgressBars):
    def progress(self, done, remark=""):
        if self.bar.unit == "step":
            stopping.request_stop()

def train(folder, epochs=None, bars=ProgressBars):
    with contextlib.suppress(stopping.Interrupted):
        fine_tune(sys.argv[1], Path(folder), learn_tagset(corpus), 0, epochs, pairs, [], 1000, bars(sys.stderr))

corpus = read("train.jsonl")
pairs = [(sentence.tokens, sentence.labels) for sentence in corpus.sentences]
recipe.MAX_EPOCHS, recipe.MIN_KEPT_LAYERS = 12, 1
train("begun", bars=StoppingBars)
recipe.FROZEN_MIN_PIECES = recipe.FROZEN_MIN_WORK = 0
train("begun")
train("asked", epochs=1)
train("frozen")
train("resumed", bars=StoppingBars)
train("resumed")
"""


@pytest.fixture(scope="module")
def teachers(tiny, corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teachers")
    write(corpus, folder / "train.jsonl", "BIO")
    environment = os.environ | {"KERAS_BACKEND": "torch", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", SCRIPT, tiny], cwd=folder, env=environment, check=True)
    return {name: TeacherFolder(folder / name) for name in ("begun", "asked", "frozen", "resumed")}


def first_step(teacher):
    return json.loads(teacher.metadata_file.read_text())["resumed_from_step"]


def test_the_stored_bilstm_on_a_truncated_encoder_has_learnt_the_labels(teachers, corpus, tagset):
    teacher = teachers["frozen"]
    assert json.loads((teacher.path / "config.json").read_text())["num_hidden_layers"] == 2
    [found] = scores(teacher.path, [[sentence.tokens for sentence in corpus.sentences]])
    allowed = tagset.allowed([sentence.labels for sentence in corpus.sentences])
    assert allowed[range(len(allowed)), found.states].mean() > 0.98


def test_a_resumed_bilstm_is_that_of_an_unbroken_run(teachers):
    assert first_step(teachers["resumed"]) > 0
    assert teachers["resumed"].bilstm_file.read_bytes() == teachers["frozen"].bilstm_file.read_bytes()


def test_fine_tuning_that_is_asked_for_or_has_begun_is_not_replaced(teachers):
    assert teachers["asked"].bilstm_units() == teachers["begun"].bilstm_units() == 0
    assert first_step(teachers["begun"]) > 0


def test_a_teacher_without_its_bilstm_is_refused_before_any_training(teachers, tmp_path):
    (shutil.copytree(teachers["frozen"].path, tmp_path / "teacher") / "bilstm.safetensors").unlink()
    with pytest.raises(KerasCRFError, match=r"bilstm\.safetensors is missing or damaged"):
        check(str(tmp_path))
