import json
import shutil
import subprocess
import sys

import pytest

from kerascrf.cli import main
from kerascrf.data.schemes import convert_scheme, entities
from kerascrf.inference import load

SENTENCES = [["Maria", "Chen", "flew", "to", "London", "."], list("王伟在北京工作。")]


@pytest.fixture
def agreed(demo_run, tmp_path):
    """A file whose gold labels are the model's own, in another scheme, and how many entities it holds."""
    found = load(demo_run).tag(SENTENCES)
    records = [{"tokens": t, "labels": convert_scheme(g, "BILOU")} for t, g in zip(SENTENCES, found, strict=True)]
    (tmp_path / "gold.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return tmp_path / "gold.jsonl", sum(len(entities(labels)) for labels in found)


def evaluate(capsys, *arguments):
    assert main(["evaluate", *map(str, arguments), "--json"]) == 0
    output = capsys.readouterr()
    return json.loads(output.out), output.err


def test_a_model_scores_one_on_its_own_labels_in_any_scheme(demo_run, agreed, capsys):
    result, _ = evaluate(capsys, demo_run / "model.onnx", agreed[0])
    assert [result[name] for name in ("precision", "recall", "f1", "accuracy", "support")] == [1, 1, 1, 1, agreed[1]]


def test_a_type_that_only_the_file_has_is_reported_and_missed(demo_run, agreed, capsys):
    file, count = agreed
    file.write_text(file.read_text() + '{"tokens": ["."], "labels": ["U-GENE"]}')
    result, warnings = evaluate(capsys, demo_run, file)
    assert result["recall"] == count / (count + 1) and "'GENE' (1)" in warnings


def test_the_training_file_comes_from_the_run_or_from_the_option(demo_run, agreed, tmp_path, capsys):
    file, count = agreed
    (run := tmp_path / "run").mkdir()
    shutil.copy(demo_run / "model.onnx", run)
    (run / "config.toml").write_text(f"train = '{tmp_path / 'train.txt'}'\nencoding = 'gbk'\n")
    result, warnings = evaluate(capsys, run, file)
    assert result["unseen"] is None and "--train" in warnings
    (tmp_path / "train.txt").write_text("湖 B-LOC\n", "gbk")
    assert evaluate(capsys, run, file)[0]["unseen"] == {"recall": 1, "support": count}
    assert evaluate(capsys, run, file, "--train", file)[0]["unseen"]["support"] == 0


def test_a_file_of_another_task_or_a_page_in_no_folder_is_refused(demo_run, agreed, tmp_path, capsys):
    (tmp_path / "tags.txt").write_text("the DT\ncat NN\n")
    assert main(["evaluate", str(demo_run), str(tmp_path / "tags.txt")]) == 1
    assert "are plain" in capsys.readouterr().err
    assert main(["evaluate", str(demo_run), str(agreed[0]), "--html", str(tmp_path / "absent/page.html")]) == 1


def test_the_table_and_the_page_are_made_without_tensorflow(demo_run, agreed, tmp_path):
    code = "import sys, kerascrf.cli as c; sys.exit(c.main() or 'tensorflow' in sys.modules)"
    command = [sys.executable, "-c", code, "evaluate", demo_run, agreed[0], "--html", tmp_path / "page.html"]
    assert "100.00" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "There are none." in (tmp_path / "page.html").read_text("utf-8")
