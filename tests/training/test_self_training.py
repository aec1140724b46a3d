import json
from dataclasses import replace

import numpy as np
import pytest

import kerascrf
from kerascrf import KerasCRFError
from kerascrf.data import read
from kerascrf.keywords import command_line
from kerascrf.settings import Settings
from kerascrf.text.encoded_corpus import Examples
from kerascrf.training import self_training
from kerascrf.training.loop import Trainer
from kerascrf.training.preparing import prepare
from kerascrf.training.replicas import Replicas
from kerascrf.training.splits import DEMO

SMALL = {"units": 16, "feature_dim": 16, "char_filters": 0}
PAIRS = [(["Ada", "left", "x" * n], ["B-PER", "O", "O"]) for n in range(1, 9)]


def test_unlabelled_text_keeps_its_documents_and_loses_its_labelled_sentences(tmp_path):
    (tmp_path / "raw.txt").write_text("Bo left. Li left.\nAda left x\nWe left.\n")
    (tmp_path / "columns.txt").write_text("-DOCSTART- O\n\nBo B-PER\n\nLi B-PER\n\n-DOCSTART- O\n\nWe O\n")
    for name, form in (("raw.txt", "raw"), ("columns.txt", "labelled")):
        text = prepare(Settings(train="a", unlabeled=tmp_path / name, unlabeled_input=form), {"train": PAIRS}).unlabeled
        assert [tokens[0] for tokens in text.sentences] == ["Bo", "Li", "We"]
        assert text.documents[0] == text.documents[1] < text.documents[2]
    (tmp_path / "raw.txt").write_text("Ada left x\n")
    with pytest.raises(KerasCRFError, match="Every unlabelled sentence is in a labelled file"):
        prepare(Settings(train="a", unlabeled=tmp_path / "raw.txt"), {"train": PAIRS})


def test_the_advice_for_a_file_of_another_form_names_the_flag_of_training(tmp_path):
    (tmp_path / "columns.txt").write_text("Bo B-PER\n")
    settings = Settings(train="a", unlabeled=tmp_path / "columns.txt", unlabeled_input="column")
    with command_line(), pytest.raises(KerasCRFError, match="give --unlabeled-input labelled;"):
        prepare(settings, {"train": PAIRS})


def test_each_epoch_draws_another_sample_of_a_pool_with_the_same_number_of_tokens():
    plan = prepare(
        Settings(train="a", dev="b", punctuation_augmentation=0.5, **SMALL), {"train": PAIRS, "dev": PAIRS}
    ).plan
    pool = Examples.of(read(DEMO / "dev.txt").sentences, plan.tagset)
    pool.tags[:] = plan.tagset.unknown
    feed = Trainer(replace(plan, examples=plan.examples.with_pool(pool, 300)), Replicas()).feed
    samples = [feed._sentences(epoch) for epoch in range(1, 40)]
    assert all(list(sample[:8]) == list(range(8)) and len(sample) < 40 for sample in samples)
    assert len(np.unique(samples)) > 70
    assert {sum(chunk.tokens.sum() for chunk in feed.epoch(epoch)) for epoch in (1, 2, 3)} == {feed.tokens_in(1)}


@pytest.mark.slow
def test_a_name_that_is_plain_in_one_mention_labels_the_others(made_up_documents, tmp_path, monkeypatch):
    """The labelled sentences stand alone, so only the unlabelled documents can show what `They say that X` is."""
    records = made_up_documents[:60]
    sentences = [
        {"text": record["text"][start:end], "entities": [[first - start, last - start, kind]]}
        for record in records
        for cut in [record["text"].index("They")]
        for (start, end), (first, last, kind) in zip([(0, cut - 1), (cut, None)], record["entities"], strict=True)
    ]
    unlabelled = made_up_documents[100:300]
    (tmp_path / "more.txt").write_text("".join(record["text"] + "\n" for record in unlabelled))
    first_plans, first_plan = [], self_training._first_plan
    monkeypatch.setattr(
        self_training, "_first_plan", lambda plan: first_plans.append(first_plan(plan)) or first_plans[0]
    )
    out = tmp_path / "run"
    tagger = kerascrf.train(
        sentences, test=made_up_documents[340:], unlabeled=tmp_path / "more.txt", out=out, epochs=8, **SMALL
    )

    metrics = json.loads((out / "metrics.json").read_text())
    assert metrics["test"]["f1"] > 0.9 and len(first_plans[0].examples.text.lengths) == 108
    lone = [
        ["They", "say", "that", record["text"][slice(*record["entities"][0][:2])], "is", "what", "."]
        for record in unlabelled
    ]
    right = [
        labels[3] == f"B-{record['entities'][0][2]}"
        for labels, record in zip(tagger.tag(lone), unlabelled, strict=True)
    ]
    assert np.mean(right) > 0.75 and not list(out.glob("checkpoints/first-model"))
