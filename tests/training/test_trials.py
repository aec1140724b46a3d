"""Refits and folds: the splits, the stages that share their compiled steps, and whole runs."""

import io
import json
import threading
from dataclasses import replace

import numpy as np
import pytest

import kerascrf
from kerascrf import KerasCRFError
from kerascrf._system.run_folder import RunFolder
from kerascrf.data import read
from kerascrf.data.seen import SeenSentences
from kerascrf.model.storage import load_model
from kerascrf.settings import Settings
from kerascrf.training import finishing, splits, worker
from kerascrf.training.exporting import _read_dev
from kerascrf.training.loop import Trainer
from kerascrf.training.preparing import prepare
from kerascrf.training.records import ChiefRecorder, Recorder
from kerascrf.training.replicas import Replicas
from kerascrf.training.splits import read_splits
from kerascrf.training.state import trained_weights
from kerascrf.training.steps import Steps

SMALL = {"units": 16, "feature_dim": 16, "char_filters": 0}


def in_documents(sizes, byline=False):
    """Records of distinct sentences in documents of these sizes, each perhaps with the same first sentence."""
    return [
        {
            "tokens": ["By", "Ada"] if byline and not number else [f"name{chr(97 + document)}", "x" * (1 + number)],
            "labels": ["O", "B-PER"],
            "doc_id": document,
        }
        for document, size in enumerate(sizes)
        for number in range(size)
    ]


def split(records, earlier=None, **settings):
    return read_splits(Settings(train="a", **settings), {"train": records}, earlier)


def documents(corpus):
    return {sentence.document for sentence in corpus.sentences}


@pytest.mark.parametrize("byline", [False, True])
def test_folds_score_every_sentence_once_with_documents_whole_and_nothing_trained_on(byline):
    found = split(in_documents([9, 3, 4, 5, 2, 6, 7, 4], byline), folds=4)
    assert sorted(len(held_out.sentences) for _, held_out in found.trials) == [9, 10, 10, 11]
    assert len(found.training.sentences) == found.summaries()["dev"].sentences == 40
    for part, held_out in found.trials:
        assert documents(part).isdisjoint(documents(held_out))
        assert not SeenSentences.of(part, held_out, None).trained_on(held_out).any()


def test_too_few_documents_for_the_folds_are_refused_and_a_single_one_is_cut_with_a_warning(caplog):
    with pytest.raises(KerasCRFError, match=r"5 folds need as many documents, not 3\. Give \W+folds.3"):
        split(in_documents([9, 9, 9]), folds=5)
    run = prepare(Settings(train="a", folds=3), {"train": in_documents([12])})
    assert [len(trial.dev.given.sentences) for trial in run.plan.trials] == [4, 4, 4]
    assert "too few to hold any out whole" in caplog.text


def test_the_folds_of_a_warm_start_hold_only_new_sentences():
    earlier = split(in_documents([5] * 4)).finally_seen()
    found = split(in_documents([5] * 10), earlier, folds=3)
    assert sorted(number for _, held_out in found.trials for number in documents(held_out)) == list(range(5, 11))


def test_a_small_corpus_is_refitted_after_a_whole_document_is_held_out(monkeypatch):
    found = split(in_documents([30] * 5))
    [(part, held_out)] = found.trials
    assert (len(found.training.sentences), len(part.sentences), len(documents(held_out))) == (150, 120, 1)
    assert not found.seen.trained_on(held_out).any() and found.finally_seen().trained_on(held_out).all()
    monkeypatch.setattr(splits, "MAX_REFIT_TOKENS", 100)
    assert len(split(in_documents([30] * 5)).training.sentences) == 135


@pytest.mark.parametrize(
    ("sizes", "given", "chooses"),
    [([5] * 20, {}, True), ([5] * 8, {}, False), ([100], {}, False), ([5] * 20, {"folds": 2}, False)],
)
def test_only_a_large_dev_set_from_other_documents_chooses_the_epoch(monkeypatch, sizes, given, chooses):
    monkeypatch.setattr(splits, "MIN_SENTENCES_TO_CHOOSE", 10)
    monkeypatch.setattr(splits, "MIN_SPANS_TO_CHOOSE", 10)
    settings = prepare(Settings(train="a", **given), {"train": in_documents(sizes)}).plan.settings
    assert settings.keep_best_epoch == bool(settings.patience) == chooses


@pytest.mark.slow
def test_a_trial_in_the_final_models_steps_ends_as_a_run_on_its_part_alone():
    given = {"epochs": 2, "units": 8, "feature_dim": 8, "char_filters": 8, "folds": 2}
    plan, replicas = prepare(Settings(train=splits.DEMO / "dev.txt", **given), {}).plan, Replicas()

    def train(trainer):
        trainer.fit(Recorder(), io.StringIO(), threading.Event())
        with trainer.best_model() as model:
            return [weight.numpy() for weight in trained_weights(model)]

    first, second, _ = plan.stages()
    final, alone = Trainer(plan, replicas), Trainer(second, replicas)
    alone.feed.batcher.layout = final.feed.batcher.layout
    train(Trainer(first, replicas, final))
    shared = Trainer(second, replicas, final)
    assert shared.steps is final.steps and shared.model.embedding.input_dim < final.model.embedding.input_dim
    for found, expected in zip(train(shared), train(alone), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.slow
def test_folds_compile_once_are_scored_in_documents_and_calibrate_the_final_model(
    made_up_documents, tmp_path, monkeypatch, capsys
):
    traced, carried = [], []
    trace, finish_refit = Steps._trace, finishing.finish_refit
    monkeypatch.setattr(Steps, "_trace", lambda self, *x: traced.append(x[1:]) or trace(self, *x))
    monkeypatch.setattr(finishing, "finish_refit", lambda *x: carried.append(x[2]) or finish_refit(*x))
    temperatures = iter([0.5, 8.0])
    monkeypatch.setattr(finishing, "calibrate", lambda *_: next(temperatures))  # a third call would be the refit's
    tagger = kerascrf.train(made_up_documents[:300], out=tmp_path, folds=2, epochs=6, **SMALL)

    metrics, shown = json.loads((tmp_path / "metrics.json").read_text()), capsys.readouterr().out
    pooled = metrics["cross_validation"]
    assert len(traced) == len(set(traced)) and carried[0].temperature == pytest.approx(2)
    assert metrics["refit"] and metrics["dev"]["f1"] == pooled["f1"] > pooled["lone_sentences"]["f1"] + 0.1
    assert [fold["support"] for fold in pooled["folds"]] == [300, 300] and pooled["intent_accuracy"] > 0.6
    assert f"cross-validated  {100 * pooled['f1']:.2f} (" in shown and "learnt from every fold" in shown
    assert SeenSentences.load(tmp_path / "sentences.npz").trained_on(read(made_up_documents[:300])).all()
    assert tagger.intents and not list(tmp_path.glob("checkpoints/*.keras"))


@pytest.mark.slow
def test_a_refit_that_is_killed_in_each_stage_ends_with_the_weights_of_an_unbroken_one(tmp_path, monkeypatch):
    settings = Settings(train=splits.DEMO / "dev.txt", epochs=2, checkpoint_seconds=0, **SMALL)
    run = prepare(settings, {})
    replicas = Replicas()
    steps = []  # the first trainer's, lent to the others, since tracing them is most of a run's time

    def lend(self, plan, replicas, final=None):
        if final or not steps:
            make_trainer(self, plan, replicas, final)
            steps.append(self)
        else:
            vars(self).update(vars(steps[0]))
            self.state.rewind()
            self.state = type(self.state)(self.steps.weights, self.steps.adam, replace(self.state.schedule))

    make_trainer = Trainer.__init__
    monkeypatch.setattr(Trainer, "__init__", lend)
    unbroken, broken = RunFolder.create(tmp_path / "unbroken"), RunFolder.create(tmp_path / "broken")
    expected = worker._train(run.plan, unbroken, replicas, io.StringIO())

    def die_once(event):
        """Make a recorder's method raise the first time that each stage calls it."""
        stages, method = set(), getattr(ChiefRecorder, event)

        def dying(self, *arguments):
            if len(self.state.earlier_stages) not in stages:
                stages.add(len(self.state.earlier_stages))
                raise SystemExit
            method(self, *arguments)

        monkeypatch.setattr(ChiefRecorder, event, dying)

    for event in ("on_steps", "on_epoch", "close"):
        die_once(event)
    for _ in range(6):
        with pytest.raises(SystemExit):
            worker._train(run.plan, broken, replicas, io.StringIO())
    outcome = worker._train(run.plan, broken, replicas, io.StringIO())
    assert outcome.entity_bonuses == expected.entity_bonuses and outcome.figures["resumed_from_step"]
    for stage in (0, 1):
        models = (load_model(run.plan.network_file(folder, stage)) for folder in (broken, unbroken))
        np.testing.assert_equal(*(model.get_weights() for model in models))


@pytest.mark.parametrize("given", [{}, {"folds": 3}])
def test_the_export_of_an_unfinished_run_is_calibrated_on_what_its_model_has_not_seen(tmp_path, given):
    run, folder = prepare(Settings(train=splits.DEMO / "dev.txt", seed=3, **given), {}), RunFolder(tmp_path)
    folder.config.write_text(run.plan.settings.to_toml())
    run.seen.save(folder.seen_sentences)
    assert run.plan.network_file(folder, 0) == folder.best_so_far
    assert _read_dev(folder, calibrated=False).sentences == run.plan.trials[0].dev.given.sentences
