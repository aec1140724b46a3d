import re
import runpy
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pytest

from kerascrf import KerasCRFError
from kerascrf.settings import Settings, describe_default, gather_settings
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.training.defaults import choose_defaults

WORDS = EncodedCorpus.of([["Ada", "left"]]), "entities", 5
CHARACTERS = EncodedCorpus.of([list("去北京")]), "entities", 5


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"epoch": 3}, "Did you mean epochs"),
        ({"lr": 0.1}, "Did you mean learning_rate"),
        ({"epochs": 0}, "at least 1"),
        ({"epochs": 2.5}, "a whole number"),
        ({"epochs": True}, "a whole number"),
        ({"dropout": 1}, "below 1"),
        ({"learning_rate": float("nan")}, "above 0"),
        ({"learning_rate": float("inf")}, "above 0"),
        ({"dropout": float("nan")}, "at least 0 and below 1, not 'nan'"),
        ({"seed": None}, "a whole number"),
        ({"forbid": "O B-PER"}, "must be a list"),
        ({"features": ["word", "sufix"]}, "a list from word, .*, not 'sufix'"),
        ({"cell": "\x1b[2J\udc80"}, r"not '\\x1b\[2J\\udc80'"),
        ({"cell": "ltsm"}, "one of lstm, gru, rnn"),
        ({"bidirectional": "no"}, "true or false"),
        ({"features": ["shape"]}, "must hold word"),
        ({"dev": "dev.txt"}, "without train"),
        ({"teacher_epochs": 2}, "need a teacher"),
        ({"folds": 1}, "Give folds from 2"),
        ({"folds": 2, "unlabeled": "more.txt"}, "either folds or unlabeled"),
        ({"folds": 2, "teacher": "bert"}, "either folds or teacher"),
    ],
)
def test_a_bad_setting_is_named(given, message):
    with pytest.raises(KerasCRFError, match=message):
        gather_settings(None, given)


def test_numpy_numbers_paths_and_any_case_become_plain_values():
    settings = Settings(epochs=np.int64(3), dropout=np.float32(0.25), clip_norm=2, units="auto", scheme="bio")
    values = [settings.epochs, settings.dropout, settings.clip_norm, settings.units, settings.scheme]
    assert list(map(repr, values)) == ["3", "0.25", "2.0", "None", "'BIO'"]
    settings = Settings(train=Path("a.txt"), dev=Path("b.txt"), label_column=2)
    assert (settings.train, settings.dev, settings.label_column) == (("a.txt",), "b.txt", "2")


def test_each_default_that_the_run_chooses_is_described_with_the_values_that_it_takes():
    described = {setting.name: describe_default(setting) for setting in fields(Settings)}
    assert all(described.values())
    for settings in (Settings(), Settings(vectors="v.txt")):
        for task in ("entities", "tags", "segmentation"):
            chosen = choose_defaults(settings, WORDS[0], task, 5)
            for name in ("units", "learning_rate", "dropout", "word_dropout", "bigram_dropout", "swap_entities"):
                assert f"{getattr(chosen, name):g}" in re.findall(r"\d+(?:\.\d+)?", described[name]), name
    for count in (500, 14_000):
        epochs = choose_defaults(Settings(), EncodedCorpus.of([["Ada", "left", "."]] * count), "entities", 5).epochs
        assert f"{epochs} for {count:,}" in described["epochs"]


def test_resolved_settings_survive_their_file(tmp_path):
    settings = choose_defaults(
        Settings(cell="GRU", forbid=[("O", "B-PER")], case_augmentation=0, punctuation_augmentation=0.5), *WORDS
    )
    assert [name for name, value in asdict(settings).items() if value is None] == [
        *("refit", "inherited_rate", "teacher_epochs", "augmented_copies", "keep_best_epoch")
    ]
    (tmp_path / "config.toml").write_text(settings.to_toml())
    assert gather_settings(tmp_path / "config.toml", {}) == settings


def test_explicit_epochs_switch_early_stopping_off_even_over_a_config(tmp_path):
    (tmp_path / "config.toml").write_text(choose_defaults(Settings(), *WORDS).to_toml())
    assert gather_settings(tmp_path / "config.toml", {}).patience > 0
    assert choose_defaults(gather_settings(tmp_path / "config.toml", {"epochs": 50}), *WORDS).patience == 0


def test_paths_in_a_config_start_from_its_folder(tmp_path):
    (tmp_path / "config.toml").write_text('\ufefftrain = "news.txt"\r\nbatch-size = 4\r\n', encoding="utf-8")
    assert gather_settings(tmp_path / "config.toml", {}) == Settings(train=str(tmp_path / "news.txt"), batch_size=4)


def test_chinese_characters_get_bigrams_unasked():
    assert {"left", "right"} <= set(choose_defaults(Settings(), *CHARACTERS).features)


def test_the_docs_page_is_current():
    docs = Path(__file__).parents[1] / "docs"
    assert (docs / "settings.md").read_text(encoding="utf-8") == runpy.run_path(docs / "settings_page.py")["page"]()


@pytest.mark.parametrize("names", [("fasttext:de",), ("spacy:en_core_web_lg", "fasttext:en")])
def test_names_of_vectors_are_no_paths(tmp_path, names):
    settings = Settings(vectors=names).with_paths(lambda path: tmp_path / path)
    (tmp_path / "config.toml").write_text(settings.to_toml(tmp_path))
    assert gather_settings(tmp_path / "config.toml", {}).vectors == names
