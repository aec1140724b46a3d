"""`kerascrf.evaluate`. The stored model spares these tests any training."""

import json
import shutil
from pathlib import Path

import pytest

import kerascrf
from kerascrf import KerasCRFError
from kerascrf.cli import main
from kerascrf.data import read

RUN = Path(__file__).parents[1] / "stored" / "format-1"
DEV = RUN / "dev.jsonl"
PAIRS = [(sentence.tokens, sentence.labels) for sentence in read(DEV).sentences]


def test_every_form_model_settings_and_the_data_gives_what_the_command_prints(capsys):
    assert main(["evaluate", str(RUN), str(DEV), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["f1"] > 0 and printed["unseen"]
    records = [{"tokens": tokens, "labels": labels} for tokens, labels in PAIRS]
    reports = [
        kerascrf.evaluate(str(RUN), str(DEV)),
        kerascrf.evaluate(RUN, iter(PAIRS)),
        kerascrf.evaluate(kerascrf.load(RUN), records),
        kerascrf.evaluate(RUN / "model.onnx", PAIRS, train=RUN / "train.jsonl"),
    ]
    assert [json.loads(json.dumps(report.to_dict())) for report in reports] == [printed] * len(reports)


def test_the_training_data_may_be_given_in_memory():
    assert kerascrf.evaluate(RUN, PAIRS, train=PAIRS).unseen.support == 0


def test_a_tagger_takes_no_config_beside_it_for_that_of_a_run(tmp_path, caplog):
    (tmp_path / "config.toml").write_text("title = 'of another program'")
    tagger = kerascrf.load(shutil.copy(RUN / "model.onnx", tmp_path))
    assert kerascrf.evaluate(tagger, PAIRS).unseen is None
    assert "config.toml" not in caplog.text and "title" not in caplog.text


def test_options_for_reading_are_taken_as_train_takes_them(tmp_path):
    blocks = ["".join(f"{label}\t{token}\n" for token, label in zip(*pair, strict=True)) for pair in PAIRS]
    (tmp_path / "dev.txt").write_text("\n".join(blocks), "gb18030")
    report = kerascrf.evaluate(RUN, tmp_path / "dev.txt", encoding="gb18030", token_column=2, label_column=1)
    assert report.scores == kerascrf.evaluate(RUN, DEV).scores


def test_robustness_and_the_page_come_on_request(tmp_path):
    report = kerascrf.evaluate(RUN, PAIRS, robustness=True, html=tmp_path / "page.html")
    assert report.to_dict()["robustness"] == report.robustness and "unchanged" in report.robustness
    assert report.text().startswith(kerascrf.evaluate(RUN, PAIRS).text() + "\n\nthe text, as typed")
    assert "<html" in (tmp_path / "page.html").read_text("utf-8")


def test_the_page_never_replaces_the_data(tmp_path):
    data = shutil.copy(DEV, tmp_path / "dev.html")
    with pytest.raises(KerasCRFError, match="would overwrite the input"):
        kerascrf.evaluate(RUN, data, html=data)


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        (None, DEV, {}, "a run folder, an .onnx file or a Tagger"),
        (RUN, ["Ada left."], {}, "not a pair of lists"),
        (RUN, DEV, {"encodng": "gbk"}, "Did you mean encoding"),
        (RUN, DEV, {"scheme": "BOI"}, "scheme must be one of"),
    ],
)
def test_a_mistake_is_named(model, data, options, message):
    with pytest.raises(KerasCRFError, match=message):
        kerascrf.evaluate(model, data, **options)
