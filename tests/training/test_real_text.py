"""The score that a run prints is the one that `tag` delivers on raw text."""

import json
import subprocess
import sys
import textwrap
import unicodedata
from pathlib import Path

import pytest

import kerascrf
from kerascrf.cli import main
from kerascrf.data import read
from kerascrf.evaluation.labelled_file import read_for
from kerascrf.evaluation.report import evaluate, score_tagger
from kerascrf.training.splits import DEMO

CASES = Path(__file__).parent / "cases"
CLIENTS = Path(__file__).parents[2] / "export"
QUICK = {"units": 32, "epochs": 6, "learning_rate": 0.02}


def records(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def delivered_f1(tagger, path):
    """The F1 of `entities` against the file's own offsets."""
    given = records(path)
    gold = {(number, *span) for number, record in enumerate(given) for span in record["label"]}
    tagged = enumerate(tagger.entities([record["text"] for record in given]))
    found = {(number, x["start"], x["end"], x["label"]) for number, entities in tagged for x in entities}
    return 2 * len(gold & found) / (len(gold) + len(found))


@pytest.fixture(scope="module")
def spans(tmp_path_factory):
    files, test = [CASES / "inside-words.jsonl", CASES / "full-stops.jsonl"], CASES / "inside-words-test.jsonl"
    dev = [record for file in files for record in records(file)[::5]]
    return kerascrf.train(files, dev, test, out=tmp_path_factory.mktemp("spans") / "run", **QUICK | {"epochs": 8})


@pytest.mark.parametrize("name", ["inside-words-test.jsonl", "full-stops.jsonl"])
@pytest.mark.slow
def test_entities_inside_words_and_across_full_stops_are_delivered(spans, name):
    assert delivered_f1(spans, CASES / name) > 0.9


@pytest.mark.slow
def test_the_run_prints_what_is_delivered(spans):
    metrics = json.loads(spans.path.with_name("metrics.json").read_text())
    assert metrics["test"]["f1"] == delivered_f1(spans, CASES / "inside-words-test.jsonl")


@pytest.mark.slow
def test_evaluate_agrees_with_tag_on_files_that_the_model_was_not_fitted_to(spans, demo_run, tmp_path):
    lines = [
        {
            "text": "Elena Garcia left London-based Westmere. Peter flew to\nBang\xadkok",
            "label": [[0, 12, "PER"], [18, 24, "LOC"], [31, 46, "ORG"], [55, 63, "LOC"]],
        },
        {
            "text": "이지은가 내일  제주에 간다. Elena Garcia moved to London.",
            "label": [[0, 3, "KOPER"], [9, 11, "KO"], [17, 29, "PER"], [39, 45, "LOC"]],
        },
    ]
    path = tmp_path / "other.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    for tagger in (spans, kerascrf.load(demo_run)):
        report = evaluate(tagger, read_for(tagger.metadata, path))
        assert 0 < report.scores.f1 == delivered_f1(tagger, path) < 1
        confidences = [x["confidence"] for found in tagger.entities([x["text"] for x in lines]) for x in found]
        assert [x for each in report.results for x in each.found.values()] == pytest.approx(confidences, abs=1e-5)


@pytest.mark.slow
def test_space_tokens_stay_out_of_the_output_and_the_clients_agree(spans):
    texts = [unicodedata.normalize("NFD", "이지은가 내일 제주에 간다."), "Dün Anka\xadra’da yağmur yağdı."]
    expected = [[(x["start"], x["end"], x["label"]) for x in found] for found in spans.entities(texts)]
    assert [[label for *_, label in found] for found in expected] == [["KOPER", "KO"], ["TR"]]
    commands = [[sys.executable, CLIENTS / "python" / "tag_onnx.py"]]
    commands += [["node", CLIENTS / "javascript" / "tag.js"]] * (CLIENTS / "javascript" / "node_modules").is_dir()
    for command in commands:
        output = subprocess.run([*command, spans.path], input="\n".join(texts).encode(), capture_output=True).stdout
        found = [json.loads(line)["entities"] for line in output.splitlines()]
        assert [[(x["start"], x["end"], x["label"]) for x in each] for each in found] == expected
    [(tokens, labels)] = spans.annotate(spans.split(["이지은가 내일 제주에 간다."])).sentences()
    assert tokens == [*"이지은가내일제주에간다."] and labels[6:9] == ["B-KO", "I-KO", "O"]


@pytest.mark.slow
def test_a_column_file_teaches_both_its_own_tokens_and_raw_text(tmp_path):
    tagger = kerascrf.train(CASES / "contacts.txt", out=tmp_path / "run", **QUICK)
    assert delivered_f1(tagger, CASES / "contacts-raw.jsonl") > 0.9
    assert score_tagger(tagger, read(CASES / "contacts.txt")).f1 > 0.9


@pytest.mark.slow
def test_a_character_model_tells_digits_apart(tmp_path):
    tagger = kerascrf.train(CASES / "phone-digits.txt", out=tmp_path / "run", **QUICK | {"epochs": 12})
    assert score_tagger(tagger, read(CASES / "phone-digits.txt")).f1 > 0.9


def names(tagger, text):
    return [(" ".join(entity["text"].split()), entity["label"]) for entity in tagger.entities([text])[0]]


def test_a_wrapped_name_is_one_and_two_chinese_names_are_two(demo_run):
    tagger = kerascrf.load(demo_run)
    text = "After a long week of talks on farm prices and more rain, Elena Garcia moved to London."
    wrapped = textwrap.fill(text, 64)
    assert "Elena\nGarcia" in wrapped and ("Elena Garcia", "PER") in names(tagger, wrapped) == names(tagger, text)
    assert not any(" " in name for name, _ in names(tagger, "陈建军 李明住在上海 北京。"))


def test_given_tokens_are_normalised_too(demo_run):
    tagger, clean, typed = kerascrf.load(demo_run), ["Zoë", "'s", "London"], ["Zoe\u0308", "’s", "Lon\xaddon"]
    assert tagger.predict([typed, typed]) == tagger.predict([clean, clean])
    assert tagger.tag([typed]) == tagger.tag([clean])


def test_robustness_shows_that_only_case_and_marks_change_the_score(demo_run, capsys):
    main(["evaluate", str(demo_run), str(DEMO / "test.txt"), "--robustness", "--json"])
    scores = json.loads(capsys.readouterr().out)["robustness"]
    same = ("curly_quotes", "soft_hyphens", "word_joiners", "nfd", "non_breaking_hyphens", "wrapped")
    assert {scores[key] for key in same} == {scores["unchanged"]}
    assert 0.6 * scores["unchanged"] < scores["lower_case"] != scores["unchanged"]
