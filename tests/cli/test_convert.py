import json
from pathlib import Path

import pytest

from kerascrf.cli import main
from kerascrf.data import read
from kerascrf.data.schemes import entities
from kerascrf.data.tokenise import is_unspaced

INPUTS = Path(__file__).parents[1] / "data/inputs"
EXPECTED = INPUTS / "expected.jsonl"
CASES = INPUTS / "tools"


def records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def convert(*arguments):
    return main(["convert", *map(str, arguments)])


@pytest.mark.parametrize("file", sorted((INPUTS / "same").iterdir()), ids=lambda file: file.name)
def test_every_form_gives_the_same_records(file, tmp_path, capsys):
    assert convert(file, tmp_path / "out.jsonl") == 0
    assert records(tmp_path / "out.jsonl") == records(EXPECTED)
    assert "4 sentences, 24 tokens" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cut-off-on-line-2.jsonl", ", line 2: the JSON is broken or cut off"),
        ("empty.txt", ": the file is empty"),
        ("label-missing-on-line-2.txt", ", line 2: 'Marsh' has no label"),
        ("needs-encoding-gbk.txt", ", line 1: this is not utf-8 text. Name its encoding with --encoding"),
        ("one-label-short-on-line-1.jsonl", ", line 1: the tokens number 2 and the labels 1"),
        ("span-past-the-text-on-line-1.jsonl", ", line 1: the span 4 to 40 ('PER') runs outside the text"),
    ],
)
def test_a_broken_file_gets_one_message_and_no_output(name, message, tmp_path, capsys):
    assert convert(INPUTS / "refused" / name, tmp_path / "out.jsonl") == 1
    [line] = capsys.readouterr().err.splitlines()
    assert name + message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["txt", "jsonl"])
@pytest.mark.parametrize(
    ("scheme", "last"), [("BIO", "B"), ("IOB1", "I"), ("BIOES", "S"), ("BILOU", "U"), ("BMES", "S")]
)
def test_tokens_and_entities_survive_a_round_trip(scheme, last, suffix, tmp_path):
    middle = tmp_path / f"middle.{suffix}"
    assert convert(EXPECTED, middle, "--scheme", scheme) == convert(middle, tmp_path / "back.jsonl") == 0
    assert f"{last}-LOC" in middle.read_text("utf-8").split()[-1]
    assert records(tmp_path / "back.jsonl") == records(EXPECTED)


def test_an_entity_after_an_unknown_label_is_written_as_legal_iob1(tmp_path, capsys):
    (source := tmp_path / "in.txt").write_text("a B-X\nb ?\nc B-X\n")
    assert convert(source, middle := tmp_path / "middle.jsonl", "--scheme", "IOB1") == 0
    assert convert(middle, tmp_path / "back.jsonl", "--from-scheme", "IOB1") == 0
    assert records(tmp_path / "back.jsonl")[0]["labels"] == ["B-X", "?", "B-X"]
    assert "illegal" not in capsys.readouterr().err


def test_io_warns_of_the_entities_that_it_joins(tmp_path, capsys):
    assert convert(EXPECTED, tmp_path / "out.txt", "--scheme", "IO") == 0
    assert "1 entities joined" in capsys.readouterr().err


def test_columns_keep_documents_and_plain_labels(tmp_path):
    (tmp_path / "in.txt").write_text("-DOCSTART-\n\na DT\n\n-DOCSTART-\n\nb NN\n")
    assert convert(tmp_path / "in.txt", tmp_path / "out.txt") == 0
    assert (tmp_path / "out.txt").read_text() == "-DOCSTART-\tO\n\na\tDT\n\n-DOCSTART-\tO\n\nb\tNN\n\n"


@pytest.mark.parametrize("token", ["a\tb", "a\nb", " a", "-DOCSTART-", "\ud83d"], ids=ascii)
def test_a_token_that_columns_cannot_hold_is_refused_and_json_keeps_it(token, tmp_path, capsys):
    (source := tmp_path / "in.jsonl").write_text(json.dumps({"tokens": ["x", token], "labels": ["O", "O"]}))
    assert convert(source, tmp_path / "out.txt") == 1
    assert "Convert to .jsonl" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [source]
    assert convert(source, tmp_path / "out.jsonl") == 0
    assert records(tmp_path / "out.jsonl") == records(source)


@pytest.mark.parametrize("out", ["in.txt", "out.csv", "absent/out.txt", "."])
def test_an_unsuitable_output_is_refused(out, tmp_path):
    (source := tmp_path / "in.txt").write_text("a N O\n")
    assert convert(source, tmp_path / out) == 1
    assert list(tmp_path.iterdir()) == [source] and source.read_text() == "a N O\n"


@pytest.mark.parametrize(("name", "expected"), json.loads((CASES / "expected.json").read_bytes()).items())
def test_each_tool_s_file_gives_its_right_result(name, expected, tmp_path, capsys):
    remedy = ["--label-column", "entities"] if name == "entities-and-labels-disagree.jsonl" else []
    assert convert(CASES / name, tmp_path / "out.jsonl", *remedy) == 0
    written = records(tmp_path / "out.jsonl")
    labels = [label for record in written for label in record["labels"]]
    mentions = [
        (record["tokens"][start:end], kind)
        for record in written
        for start, end, kind in entities(["O" if label == "?" else label for label in record["labels"]])
    ]
    found = {
        "entities": [[("" if is_unspaced(tokens) else " ").join(tokens), kind] for tokens, kind in mentions],
        "labels": labels,
        "sentences": len(written),
    }
    for key in expected.keys() & found.keys():
        assert found[key] == expected[key]
    if "problem_on_line" in expected:
        assert f"line {expected['problem_on_line']}: " in capsys.readouterr().err
    if "types_include" in expected:
        assert f"B-{expected['types_include']}" in read(tmp_path / "out.jsonl").sentences[0].labels


def test_json_lines_keep_the_documents(tmp_path):
    (tmp_path / "in.txt").write_text("-DOCSTART-\n\na DT\n\nb NN\n\n-DOCSTART-\n\nc NN\n")
    assert convert(tmp_path / "in.txt", tmp_path / "out.jsonl") == 0
    assert [sentence.document for sentence in read(tmp_path / "out.jsonl").sentences] == [1, 1, 2]


@pytest.mark.parametrize(
    ("source", "out"),
    [
        ("p/seq.in", "p/seq.out"),
        ("p", "p/seq.in"),
        ("a/b.ann", "a/b.txt"),
        ("a", "a/b.txt"),
        ("a", "link"),
        ("a", "twin"),
    ],
)
def test_no_input_is_overwritten_even_by_force(source, out, tmp_path, capsys):
    files = {"p/seq.in": "Ada\n", "p/seq.out": "B-PER\n", "a/b.txt": "Ada\n", "a/b.ann": "T1\tPER 0 3\tAda\n"}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    (tmp_path / "link").symlink_to("a/b.txt")
    (tmp_path / "twin").hardlink_to(tmp_path / "a/b.ann")
    assert convert(tmp_path / source, tmp_path / out, "--force") == 1
    assert "is being read" in capsys.readouterr().err
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_an_existing_file_is_replaced_only_by_force(tmp_path, capsys):
    (out := tmp_path / "dev.jsonl").write_text("precious")
    assert convert(EXPECTED, out) == 1
    assert "--force" in capsys.readouterr().err and out.read_text() == "precious"
    assert convert(EXPECTED, out, "--force") == 0
    assert records(out) == records(EXPECTED)


def test_a_dash_is_standard_output(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert convert(EXPECTED, "-") == 0
    assert list(map(json.loads, capsys.readouterr().out.splitlines())) == records(EXPECTED)
    assert not list(tmp_path.iterdir())
