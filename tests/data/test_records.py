import io
import json

import pyarrow
import pyarrow.parquet
import pytest

import kerascrf

TWO = ["Ada/B-PER left/O", "7/O 1.50/O"]
FIRST = '{"tokens": ["Ada", "left"], "labels": ["B-PER", "O"]}'
SECOND = '{"tokens": [7, 1.50], "labels": ["O", "O"]}'


@pytest.mark.parametrize(
    "content",
    [
        f"{FIRST}\n\n{SECOND}",
        f"// exported\n{FIRST},\n{SECOND},\n",
        f"[{FIRST}, {SECOND}]",
        f"// [exported]\n[\n{FIRST},\n{SECOND}\n]",
        f'{{"version": 2, "data": [{FIRST}, {SECOND}]}}',
        FIRST.replace(", ", ",\n") + SECOND,
        '{"words": [["Ada", "left"], ["7", "1.50"]], "tags": [["B-PER", "O"], ["O", "O"]]}',
        '[["Ada", "left"], ["B-PER", "O"]]\n[["7", "1.50"], ["O", "O"]]',
        '[[["Ada", "left"], ["B-PER", "O"]], [["7", "1.50"], ["O", "O"]]]',
        '{"Text": "Ada left", "NER Tags": "B-PER O"}\n{"text": "7 1.50", "ner_tags": ["O", "O"]}',
        '{"text": ["Ada", "left"], "label": ["B-PER", "O"], "pos_tags": ["N", "V"]}\n'
        '{"text": ["7", "1.50"], "label": ["O", "O"], "pos_tags": ["C", "C"]}\n{"text": [], "label": []}',
    ],
)
def test_json_in_its_forms(tagged, content):
    assert tagged(content, name="corpus.json") == TWO


def test_json_is_recognised_under_any_name_and_keys_can_be_chosen(tagged):
    assert tagged(FIRST) == TWO[:1]
    assert tagged([{"w": ["a"], "x": ["B-X"], "tags": ["N"]}], token_column="w", label_column="x") == ["a/B-X"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{FIRST}\n{FIRST[:30]}\n{FIRST}\n", "line 2: the JSON is broken or cut off"),
        (f"[\n{FIRST},\n{FIRST},\n]", "line 4: the JSON is broken or cut off (a comma before a closing bracket"),
        (f'[\n{FIRST},\n{{"tokens": ["a"], "labels": []}}\n]', "line 3: the tokens number 1"),
        (f'[{FIRST}, {{"tokens": ["a"], "labels": []}}]', "record 2: the tokens number 1"),
        (f'{FIRST}\n{{"tokens": ["a"]}}', "line 2: the record has no list 'labels'"),
        ('{"tokens": ["a", true], "labels": ["O", "O"]}', "token 2 is 'True'"),
        ('{"tokens": ["a", "b"], "labels": ["O", null]}', "label 2 is empty"),
        ('{"tokens": ["a"], "klass": ["O"]}', "Name the key with --label-column"),
        ('{"word": "a", "tag": "O"}', "a single token"),
        ('{"tokens": ["a"], "labels": [1]}', "--label-names"),
        ("[]", "no labelled sentences"),
        ("7\n", "'7' is not a labelled sentence"),
        ("[" * 101 + "]" * 101, "limit of 100 levels"),
        ("[" * 100_000, "limit of 100 levels"),
        ('{"tokens": [' + "9" * 5000 + "]}", "too long"),
    ],
    ids=lambda value: value[:40],
)
def test_broken_json_is_refused_with_its_place(refusal, content, message):
    assert message in refusal(content, name="corpus.json")


def test_brackets_in_tokens_are_not_nesting(load):
    assert load([{"tokens": ["["] * 200, "labels": ["O"] * 200}]).token_count == 200


def parquet(tags, kind="Sequence"):
    table = pyarrow.table({"tokens": [["Ada", "left"], ["7", "1.50"]], "pos_tags": [[0, 1], [1, 1]], "ner_tags": tags})
    names = {"pos_tags": ["N", "V"], "ner_tags": ["O", "B-PER"]}
    features = {key: {"feature": {"names": names[key], "_type": "ClassLabel"}, "_type": kind} for key in names}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if kind else None
    pyarrow.parquet.write_table(table.replace_schema_metadata(metadata), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("kind", ["Sequence", "List"])
def test_parquet_labels_take_their_names_from_the_file(tagged, kind):
    assert tagged(parquet([[1, 0], [0, 0]], kind)) == TWO
    assert tagged(parquet([[1, 0], [0, 0]], kind), label_column="pos_tags")[0] == "Ada/N left/V"


def test_parquet_without_names_or_cut_short_is_refused(refusal, tagged):
    assert "--label-names" in refusal(parquet([[1, 0], [0, 0]], None))
    assert tagged(parquet([[1, 0], [0, 0]], None), label_names="O,B-PER") == TWO
    assert "row 2: the label '7'" in refusal(parquet([[1, 0], [7, 0]]))
    assert "not a whole Parquet file" in refusal(parquet([[1, 0], [0, 0]])[:-20])


@pytest.mark.parametrize(
    ("odd", "kind"),
    [
        ("null", "left out"),
        ('{"tokens": null, "labels": null}', "left out"),
        ('{"tokens": [""], "labels": ["O"]}', "blank token"),
        ('{"tokens": [null], "labels": ["O"]}', "blank token"),
    ],
)
def test_one_null_or_blank_is_reported_and_the_rest_is_read(load, tagged, odd, kind):
    content = f"{FIRST}\n{odd}\n{SECOND}\n"
    assert tagged(content) == TWO
    assert [(problem.line, problem.kind) for problem in load(content).problems] == [(2, kind)]


def test_records_name_their_documents(load):
    corpus = load([{"doc_id": name, "tokens": ["a"], "labels": ["O"]} for name in ("x", "x", "y")])
    assert [s.document for s in corpus.sentences] == [1, 1, 2]


def test_spans_over_tokens_show_their_ends_or_need_the_option(tagged, refusal):
    def record(*spans):
        return [{"tokens": ["Ada", "Rao", "left", "Oslo", "."], "entities": list(spans)}]

    assert tagged(record([0, 1, "PER"], [3, 3, "LOC"])) == ["Ada/B-PER Rao/I-PER left/O Oslo/B-LOC ./O"]
    assert tagged(record([3, 4, "LOC"]) * 10)[0] == "Ada/O Rao/O left/O Oslo/B-LOC ./O"
    assert "Give --span-offsets tokens if" in refusal(record([0, 1, "PER"]))
    assert tagged(record([0, 1, "PER"]), span_offsets="tokens") == ["Ada/B-PER Rao/O left/O Oslo/O ./O"]


def test_a_parquet_file_that_repeats_one_long_string_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("kerascrf.data.formats.parquet.MAX_BYTES", 100_000)
    pyarrow.parquet.write_table(pyarrow.table({"text": ["x" * 1000] * 1000}), tmp_path / "long.parquet")
    with pytest.raises(kerascrf.KerasCRFError, match="unpacked"):
        kerascrf.data.read(tmp_path / "long.parquet")
