"""One teacher in real processes: killed, interrupted, finished, and then put to use."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from kerascrf import KerasCRFError
from kerascrf.data.constraints import allowed_transitions
from kerascrf.data.writing import write
from kerascrf.teacher import calls, check, fine_tune, scores, scoring
from kerascrf.teacher.folder import TeacherFolder

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends signals")

EPOCHS = 40
ODD = [["Ada", "\u200b", "a b " * 300, "\ud800"], [], ["New", "York", "and"] * 50]
PARENT = f"""
import logging, signal, sys
from pathlib import Path
from kerascrf.data import read
from kerascrf.data.tagset import learn_tagset
from kerascrf.teacher import calls

logging.basicConfig(level="INFO")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts a background job with it ignored
name, calls.CHECKPOINT_SECONDS = sys.argv[1], float(sys.argv[2])
corpus = read("train.jsonl")
calls.fine_tune(name, Path("teacher"), corpus, corpus, learn_tagset(corpus), 0, {EPOCHS}, Path(sys.argv[3]))
"""


def start(tiny, run, checkpoint_seconds, log):
    command = [sys.executable, "-c", PARENT, tiny, str(checkpoint_seconds), log]
    return subprocess.Popen(command, cwd=run, stderr=subprocess.PIPE, start_new_session=True)


def killed(tiny, run):
    """Kill the parent once there is a checkpoint. The log is a pipe, which ends when the child does."""
    os.mkfifo(run / "pipe")
    with start(tiny, run, 0, "pipe") as process, (run / "pipe").open("rb") as log:
        while not (run / "teacher.unfinished" / "checkpoint.safetensors").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.kill()
        log.read()
    return sorted(path.name for path in run.glob("teacher*"))


def interrupted(tiny, run):
    """Press Ctrl-C, which reaches both processes, once the progress bar shows."""
    with start(tiny, run, 1000, "noise.log") as process:
        shown = b""
        while b"Fine-tuning" not in shown:
            shown += (more := process.stderr.read1())
            assert more, shown
        os.killpg(process.pid, signal.SIGINT)
        return (shown + process.stderr.read()).decode()


@pytest.fixture(scope="module")
def story(tiny, corpus, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    write(corpus, run / "train.jsonl", "BIO")
    after_kill, second = killed(tiny, run), interrupted(tiny, run)
    with start(tiny, run, 1000, "noise.log") as process:
        third = process.stderr.read().decode()
    assert process.returncode == 0, third
    return SimpleNamespace(run=run, folder=run / "teacher", after_kill=after_kill, second=second, third=third)


@pytest.fixture(scope="module")
def lesson(story, corpus):
    """Sentences that fill several files of the cache, and their scores."""
    sentences = [sentence.tokens for sentence in corpus.sentences] + ODD
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "SHARD_TOKENS", 200)
        yield sentences, scores(story.folder, [sentences])[0]


@pytest.fixture
def no_child(monkeypatch, lesson):
    """Notes what a child would be asked for, and fails in its place."""
    requests = []

    def run(task, arguments, *_):
        requests.append(arguments)
        raise ChildProcessError

    monkeypatch.setattr(calls, "run_task", run)
    return requests


def step(after, text):
    return int(re.search(rf"{after} step (\d+)", text)[1])


@pytest.mark.slow
def test_the_child_dies_with_a_killed_parent_and_leaves_no_half_teacher(story):
    assert story.after_kill == ["teacher.unfinished"]
    assert 0 < step("goes on from", story.second) < EPOCHS


@pytest.mark.slow
def test_ctrl_c_saves_the_step_that_the_next_call_goes_on_from(story):
    assert "Interrupted" in story.second
    assert step("goes on from", story.second) < step("saved at", story.second) == step("goes on from", story.third)


@pytest.mark.slow
def test_a_finished_teacher_has_no_checkpoint_and_no_pickle(story):
    assert not TeacherFolder(story.folder).checkpoint_folder.exists()
    assert {path.suffix for path in story.folder.glob("*.*")} == {".json", ".safetensors"}


@pytest.mark.slow
def test_the_user_sees_the_bar_and_the_log_gets_the_libraries_noise(story):
    assert "100%" in story.third and "on a sample of dev" in story.third
    assert "Loading weights" in (story.run / "noise.log").read_text() and "Loading weights" not in story.third


@pytest.mark.slow
def test_the_teacher_has_learnt_the_labels_of_long_sentences_too(lesson, corpus, tagset):
    allowed = tagset.allowed([sentence.labels for sentence in corpus.sentences])
    assert allowed[range(len(allowed)), lesson[1].states[: len(allowed)]].mean() > 0.98
    assert [tagset.states[x] for x in lesson[1].states[-150:]] == ["B-LOC", "E-LOC", "O"] * 50


@pytest.mark.slow
def test_every_token_is_scored_and_the_states_are_the_chains_best_path(lesson, tagset):
    sentences, found = lesson
    assert found.emissions.shape == (sum(map(len, sentences)), len(tagset.states))
    assert np.isfinite(found.emissions).all() and found.emissions.dtype == found.transitions.dtype == np.float32
    assert np.array_equal(np.isfinite(found.transitions), allowed_transitions(tagset.states).pairs)
    cuts = np.cumsum([len(tokens) for tokens in sentences if tokens])[:-1]
    for emissions, path in zip(np.split(found.emissions, cuts), np.split(found.states, cuts), strict=True):
        best = found.start + emissions[0]
        for row in emissions[1:]:
            best = (best[:, None] + found.transitions).max(0) + row
        along = emissions[range(len(path)), path].sum() + found.transitions[path[:-1], path[1:]].sum()
        assert found.start[path[0]] + along + found.end[path[-1]] == pytest.approx((best + found.end).max(), 1e-4)


@pytest.mark.slow
def test_an_earlier_run_teaches_again_with_no_work(story, lesson, corpus, tagset, tmp_path, no_child):
    for _ in range(2):
        fine_tune(str(story.run), tmp_path / "teacher", corpus, corpus, tagset, 0)
    empty, again = scores(tmp_path / "teacher", [[], lesson[0]])
    assert np.array_equal(again.emissions, lesson[1].emissions)
    assert empty.emissions.shape == (0, len(tagset.states))


@pytest.mark.slow
def test_only_a_damaged_part_of_the_cache_is_asked_for_again(story, lesson, tmp_path, no_child):
    folder = shutil.copytree(story.folder, tmp_path / "teacher")
    damaged, *others = (folder / "scores").iterdir()
    damaged.write_bytes(damaged.read_bytes()[:100])
    with pytest.raises(ChildProcessError):
        scores(folder, [lesson[0]])
    assert others and list(no_child[0]["shards"]) == [damaged]


@pytest.mark.slow
def test_a_teacher_of_other_labels_or_constraints_is_refused(story, corpus, tagset, tmp_path):
    with pytest.raises(KerasCRFError, match="'S-ORG' is only in this run"):
        check(str(story.run), replace(tagset, states=(*tagset.states, "S-ORG")))
    stricter = replace(tagset, forbid=(("B-PER", "B-LOC"),))
    with pytest.raises(KerasCRFError, match="other pairs in forbid"):
        fine_tune(str(story.folder), tmp_path / "teacher", corpus, corpus, stricter, 0)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("teacher/teacher.json", json.dumps({"format_version": 2}), "has format version 2"),
        ("teacher/teacher.json", "{", "missing or damaged"),
        ("teacher.unfinished/checkpoint.safetensors", "", "not finished"),
        ("config.toml", "", "has no teacher"),
    ],
)
def test_a_run_without_a_usable_teacher_is_refused(tiny, tmp_path, file, text, message):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(text)
    with pytest.raises(KerasCRFError, match=message):
        check(str(tmp_path))


@pytest.mark.slow
def test_a_teacher_without_its_crf_is_refused_before_any_training(story, tmp_path):
    (shutil.copytree(story.folder, tmp_path / "teacher") / "crf.safetensors").write_bytes(b"")
    with pytest.raises(KerasCRFError, match=r"crf\.safetensors is missing or damaged"):
        check(str(tmp_path))


def test_a_folder_in_the_way_is_refused_before_any_training(corpus, tagset, tmp_path):
    with pytest.raises(KerasCRFError, match="is in the way"):
        fine_tune("any/model", tmp_path, corpus, corpus, tagset, 0)
