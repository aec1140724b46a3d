import json

import pytest

from kerascrf.cli import main
from kerascrf.data import read
from kerascrf.training.splits import DEMO


@pytest.mark.slow
def test_corrupted_sentences_lead_the_list_after_those_that_are_impossible(demo_run, tmp_path, capsys):
    sentences = read(DEMO / "train.txt").sentences[:200]
    records = [{"tokens": sentence.tokens, "labels": list(sentence.labels)} for sentence in sentences]
    corrupted = [index for index, record in enumerate(records) if record["labels"][-3:] == ["O"] * 3][:4]
    for index in corrupted:
        records[index]["labels"][-3:] = ["B-ORG", "I-ORG", "I-ORG"]
    records.append({"tokens": ["\x1b[2J", "now"], "labels": ["B-DATE", "O"]})
    file = tmp_path / "corpus.jsonl"
    file.write_text("".join(json.dumps(record) + "\n" for record in records))

    assert main(["audit", str(demo_run), str(file), "--json", "--top", "5"]) == 0
    first, *rest = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["line"], first["log_probability"]) == (201, None)
    assert sorted(suspect["line"] - 1 for suspect in rest) == corrupted
    assert [suspect["suggested"][-3:] for suspect in rest] == [["O"] * 3] * 4
    assert sorted(rest, key=lambda suspect: suspect["log_probability"]) == rest

    assert main(["audit", str(demo_run), str(file), "--top", "1"]) == 0
    assert capsys.readouterr().out.startswith("line 201: impossible for this model\n  given  [\\x1b[2J]DATE now\n")


def test_a_file_of_another_task_is_refused(demo_run, tmp_path, capsys):
    (tmp_path / "words.txt").write_text("我们 去 图书馆\n他 在 北京 工作\n", "utf-8")
    assert main(["audit", str(demo_run), str(tmp_path / "words.txt")]) == 1
    assert "labelled for segmentation, and the model for entities" in capsys.readouterr().err
