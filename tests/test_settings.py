import runpy
from dataclasses import asdict
from pathlib import Path

import pytest

from kerascrf import KerasCRFError
from kerascrf.settings import Settings, gather_settings
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.training.defaults import resolve

WORDS = EncodedCorpus.of([["Ada", "left"]]), "entities"
CHARACTERS = EncodedCorpus.of([list("去北京")]), "entities"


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
        ({"cell": "ltsm"}, "one of lstm, gru, rnn"),
        ({"bidirectional": "no"}, "true or false"),
        ({"features": ["shape"]}, "must hold word"),
        ({"dev": "dev.txt"}, "without train"),
        ({"unlabeled": "more.txt"}, "need a teacher"),
    ],
)
def test_a_bad_setting_is_named(given, message):
    with pytest.raises(KerasCRFError, match=message):
        gather_settings(None, given)


def test_resolved_settings_survive_their_file(tmp_path):
    settings = resolve(
        Settings(cell="GRU", forbid=[("O", "B-PER")], case_augmentation=0, punctuation_augmentation=0.5), *WORDS
    )
    assert [name for name, value in asdict(settings).items() if value is None] == ["teacher_epochs", "augmented_copies"]
    (tmp_path / "config.toml").write_text(settings.to_toml())
    assert gather_settings(tmp_path / "config.toml", {}) == settings


def test_explicit_epochs_switch_early_stopping_off_even_over_a_config(tmp_path):
    (tmp_path / "config.toml").write_text(resolve(Settings(), *WORDS).to_toml())
    assert gather_settings(tmp_path / "config.toml", {}).patience > 0
    assert resolve(gather_settings(tmp_path / "config.toml", {"epochs": 50}), *WORDS).patience == 0


def test_paths_in_a_config_start_from_its_folder(tmp_path):
    (tmp_path / "config.toml").write_text('\ufefftrain = "news.txt"\r\nbatch-size = 4\r\n', encoding="utf-8")
    assert gather_settings(tmp_path / "config.toml", {}) == Settings(train=str(tmp_path / "news.txt"), batch_size=4)


def test_chinese_characters_get_bigrams_unasked():
    assert {"left", "right"} <= set(resolve(Settings(), *CHARACTERS).features)


def test_the_docs_page_is_current():
    docs = Path(__file__).parents[1] / "docs"
    assert (docs / "settings.md").read_text(encoding="utf-8") == runpy.run_path(docs / "settings_page.py")["page"]()
