import json
import subprocess
import sys

import pytest

from kerascrf.cli import main

TRAIN = "Ada B-PER\nleft O\n\nAda B-LOC\nleft O\n\nin O\nOslo I-LOC\n\nRavi B-Per\nRao I-Per\nslept O\n\nAna B-PER\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.txt").write_text(TRAIN)
    (tmp_path / "dev.txt").write_text("Hi O\n\nAna B-PER\n")


def test_json_has_the_counts_and_each_problem_with_its_line(capsys):
    assert main(["inspect", "train.txt", "dev.txt", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["sentences"], result["distinct_sentences"], result["tokens"], result["scheme"]) == (5, 4, 10, "BIO")
    assert result["entities"] == {"PER": 2, "LOC": 2, "Per": 1}
    assert result["labels"] == {"O": 4, "B-PER": 2, "B-LOC": 2, "B-Per": 1, "I-Per": 1}
    assert result["lengths"] == {"min": 1, "median": 2, "mean": 2.0, "p99": 3, "max": 3}
    assert [(problem["line"], problem["kind"]) for problem in result["problems"]] == [
        (4, "conflicting labels"),
        (8, "illegal sequence"),
        (10, "near-duplicate type"),
    ]
    assert result["splits"][0]["problems"] == [
        {"line": 3, "kind": "overlap between splits", "message": "'Ana' is also in train.txt, line 14."}
    ]


def test_text_lists_ten_problems_of_a_kind_and_keeps_escape_sequences_as_text(tmp_path, capsys):
    (tmp_path / "odd.txt").write_text("a B-X\n\n" * 20 + "\x1b[2J I-X\n\n" * 12)
    assert main(["inspect", "odd.txt"]) == 0
    output = capsys.readouterr().out
    assert "\x1b" not in output and output.count("'I-X' on '\\x1b[2J'") == 10
    assert "Illegal sequence: 12" in output and "2 more" in output


def test_no_heavy_library_is_imported():
    heavy = "{'tensorflow', 'keras', 'pyarrow', 'pooch', 'jinja2'}"
    code = f"import sys, kerascrf.cli as c; sys.exit(c.main(['inspect', 'dev.txt']) or {heavy} & set(sys.modules) or 0)"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_unknown_labels_are_always_counted(tmp_path, capsys):
    (tmp_path / "partial.txt").write_text("Ada B-PER\nByron ?\nleft O\n")
    assert main(["inspect", "partial.txt", "dev.txt", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["unknown_labels"], result["splits"][0]["unknown_labels"]) == (1, 0)
