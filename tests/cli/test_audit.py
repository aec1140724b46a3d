import copy
import json
import math

import pytest

import kerascrf
from kerascrf.cli import main
from kerascrf.data import ReadOptions, read
from kerascrf.model.storage import load_model
from kerascrf.text.resplitting import as_tagged
from kerascrf.training.audit import audit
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


def test_a_sentence_is_judged_within_its_document(document_run, made_up_documents, tmp_path):
    records = copy.deepcopy(made_up_documents[340:])
    for record in records[::2]:  # only the first sentence tells that the second has the wrong type
        record["entities"][1][2] = {"PER": "LOC", "LOC": "PER"}[record["entities"][1][2]]
    file = tmp_path / "corpus.jsonl"
    file.write_text("".join(json.dumps(record) + "\n" for record in records))

    suspects = audit(document_run, file, ReadOptions()).suspects
    assert sum(suspect.sentence.line % 2 for suspect in suspects) >= 0.8 * max(len(suspects), 30)
    documents = as_tagged(read(file), kerascrf.load(document_run).metadata).sentences
    model = load_model(document_run / "model.keras")
    chain = model.chain([each.tokens for each in documents], [each.document for each in documents])
    best = dict(zip(map(repr, documents), chain.log_prob(chain.decode()).numpy(), strict=True))
    for suspect in suspects:  # its labels and the model's own share one distribution
        assert math.exp(suspect.log_probability) + math.exp(best[repr(suspect.sentence)]) <= 1.001


def test_a_file_of_another_task_is_refused(demo_run, tmp_path, capsys):
    (tmp_path / "words.txt").write_text("我们 去 图书馆\n他 在 北京 工作\n", "utf-8")
    assert main(["audit", str(demo_run), str(tmp_path / "words.txt")]) == 1
    assert "labelled for segmentation, and the model for entities" in capsys.readouterr().err
