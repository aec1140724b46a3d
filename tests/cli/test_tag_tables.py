"""`kerascrf tag` on tables and folders: records in, records out."""

import csv
import io
import json
import os
import subprocess
import sys
import time
import tracemalloc
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import kerascrf
from kerascrf.cli import main
from kerascrf.inference import inputs
from kerascrf.inference.tables import rows

TEXT, REDACTED = "Elena Garcia moved to London.", "[PER] moved to [LOC]."
LETTER = f'He said "no", then left;\r\n\r\n{TEXT}'
QUOTED_LETTER = '"' + LETTER.replace('"', '""') + '"'
BODY = ["--text-column", "body"]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tag(demo_run, capsys):
    def run(name, content, *flags, status=0):
        """Standard output, or the message of a failure. `run.messages` is standard error."""
        if isinstance(content, pa.Table):
            pq.write_table(content, name)
        elif content is not None:
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        found = main(["tag", str(demo_run), name, *flags])
        out, run.messages = capsys.readouterr()
        assert found == status, run.messages
        return run.messages if status else out

    return run


@pytest.fixture(scope="module")
def entities(demo_run):
    tagger = kerascrf.load(demo_run)

    def find(text):
        [found] = tagger.entities([text])
        return [entity | {"confidence": pytest.approx(entity["confidence"], abs=1e-4)} for entity in found]

    assert len(find(TEXT)) == len(find(LETTER)) == 2
    return find


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(inputs, "FIRST_BLOCK_BYTES", 1)
    monkeypatch.setattr(inputs, "MAX_BLOCK_BYTES", 7)
    monkeypatch.setattr(rows, "BLOCK_ROWS", 2)


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def cells(name, delimiter=","):
    return list(csv.reader(io.StringIO(Path(name).read_bytes().decode("utf-8-sig"), newline=""), delimiter=delimiter))


SAVED = {
    "commas": f"id,body\n007,{QUOTED_LETTER}\n008,\n",
    "semicolons and a byte order mark": f"\ufeffid;body\r\n007;{QUOTED_LETTER}\r\n008;\r\n",
    "tabs": f"id\tbody\n007\t{QUOTED_LETTER}\n008\t",
    "bars": f"id|body\n007|{QUOTED_LETTER}\n008|\n",
    "returns alone": f"id,body\r007,{QUOTED_LETTER}\r008,\r",
    "a title that holds the name": f"Body,\nExported,2024-01-31\n,\nid,body\n007,{QUOTED_LETTER}\n008,\n",
    "a hint for Excel": f"sep=;\nid;body\n007;{QUOTED_LETTER}\n008;\n",
    "empty rows": f"\nid,body\n\n007,{QUOTED_LETTER}\n,\n\r\n008,\n,\n",
    "short and padded rows": f"id,body\n007,{QUOTED_LETTER},,\n008\n",
    "all quoted": f'"id","body"\n"007",{QUOTED_LETTER}\n"008",""\n',
    "JSON Lines": json.dumps({"id": "007", "body": LETTER}) + '\r\n\n{"id": "008", "body": ""}',
    "a JSON array": "\ufeff" + json.dumps([{"id": "007", "body": LETTER}, {"id": "008", "body": ""}], indent=2),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", ["body", "BODY"])
def test_a_table_is_read_however_it_was_saved(tag, entities, small_blocks, saved, name):
    assert records(tag("export.txt", SAVED[saved], "--text-column", name)) == [
        {"id": "007", "body": LETTER, "entities": entities(LETTER)},
        {"id": "008", "body": "", "entities": []},
    ]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('body\nOne, two; three\n""\n"Four, ""five"""\n', ["One, two; three", "", 'Four, "five"']),
        ('id\tbody\n1\t"No" he said\n2\t"Open\n3\t5" disk\n', ['"No" he said', '"Open', '5" disk']),
        ('id, body\n1, "One, two"\n', ["One, two"]),
        (",body\n0,One\n1,body\n", ["One", "body"]),
        ("Body,body\nOne,Two\n", ["Two"]),
        ("id,body\n", []),
        ('{"id": 1}\n{"Body": "One"}\n{"body": null}\n{"body": NaN}\n{"body": 12}', ["", "One", "", "", "12"]),
    ],
    ids=["one column", "unquoted tabs", "typed", "pandas' index", "exact name first", "no rows", "uneven JSON"],
)
def test_each_row_gives_its_own_text(tag, content, texts):
    assert tag("in", content, *BODY, "--output", "text").splitlines() == texts


def test_a_huge_cell_is_tagged_to_its_end(tag):
    text = "x" * 200_000 + f"\n{TEXT}"
    [record] = records(tag("in.csv", f'id,body\n1,"{text}"\n', *BODY))
    assert record["entities"][-1]["end"] == len(text) - 1


def test_a_table_in_another_encoding_is_read_when_that_is_named(tag):
    content = "编号\t正文\n1\t他住在上海。\n"
    assert tag("in.txt", content.encode("utf-16"), "--text-column=正文", "--encoding=utf-16") == tag(
        "in.txt", content, "--text-column=正文"
    )


def test_json_keeps_the_spelling_of_every_number(tag):
    fields = '{"id": 1234567890123456789012345, "price": 1.50, "more": [{"x": 1e400}, NaN, true], "body": "\\ud83d"'
    assert tag("in.jsonl", fields + "}", *BODY) == fields + ', "entities": []}\n'


def test_csv_keeps_its_header_its_semicolons_and_its_byte_order_mark(tag, entities):
    tag("in.csv", f"\ufeff;note;note;body\n007; a ;1,50;{QUOTED_LETTER}\n", *BODY, "--out", "out.csv")
    header, row = cells("out.csv", ";")
    assert (header, row[:4]) == (["", "note", "note", "body", "entities"], ["007", " a ", "1,50", LETTER])
    assert json.loads(row[4]) == entities(LETTER)
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert list(records(tag("in.csv", None, *BODY))[0]) == ["", "note", "note.1", "body", "entities"]


@settings(max_examples=15, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(*[st.text('a,;"\t\r\n |é', max_size=6)] * 2), max_size=6), st.sampled_from(",;\t"))
def test_whatever_a_spreadsheet_saves_comes_back(tag, pairs, delimiter):
    table = [["id", "note", "body"], *([str(number), *pair] for number, pair in enumerate(pairs))]
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows(table)
    tag("in.csv", content.getvalue(), *BODY, "--out", "out.tsv")
    assert [row[:3] for row in cells("out.tsv", "\t")] == table


def test_only_csv_escapes_formulas_and_nothing_but_formulas(tag):
    formulas = ["=1+1", " =A1", "@SUM(A1)", "-2+3+cmd|' /C calc'!A0", '+HYPERLINK("x")']
    texts = ["-5", "+49 (30) 1234", "@ada hi!", "- a point", "a=b"]
    content = "".join(json.dumps({"=name": text, "body": text}) + "\n" for text in formulas + texts)
    tag("in.jsonl", content, *BODY, "--out", "out.csv")
    assert [row[0] for row in cells("out.csv")] == ["'=name", *(f"'{each}" for each in formulas), *texts]
    assert [record["body"] for record in records(tag("in.jsonl", None, *BODY))] == formulas + texts
    tag("in.jsonl", None, *BODY, "--out", "out.parquet")
    assert pq.read_table("out.parquet")["body"].to_pylist() == formulas + texts


def test_csv_has_a_column_for_a_field_that_only_a_late_record_has(tag, small_blocks):
    content = '{"body": "a"}\n' * 5 + '{"body": "b\\u001b", "late": {"price": 1.50}}'
    *_, last = table = list(csv.DictReader(io.StringIO(tag("in.jsonl", content, *BODY, "--output", "csv"))))
    assert (len(table), last) == (6, {"body": "b\\x1b", "entities": "[]", "late": '{"price": 1.50}'})


TYPED = {
    "id": pa.array([2**64 - 1, None], pa.uint64()),
    "price": pa.array([Decimal("1.50"), None], pa.decimal128(9, 2)),
    "at": pa.array([1, None], pa.timestamp("ns")),
    "days": pa.array([[{"on": date(2024, 1, 31)}], None]),
    "due": pa.array([[("first", date(2024, 1, 31))], None], pa.map_(pa.string(), pa.date32())),
    "kind": pa.array(["a", None]).dictionary_encode(),
    "blob": pa.array([b"\xff", None]),
    "score": pa.array([0.5, None], pa.float32()),
    "body": pa.array([LETTER, None], pa.large_string()),
}


def test_parquet_keeps_its_types_and_gains_a_typed_column(tag, entities):
    spark_schema = b"org.apache.spark.sql.parquet.row.metadata"
    tag("in.parquet", pa.table(TYPED, metadata={b"owner": b"us", spark_schema: b"{}"}), *BODY, "--out", "out.parquet")
    table = pq.read_table("out.parquet")
    assert table.drop_columns("entities").equals(pq.read_table("in.parquet"))
    assert table["entities"].to_pylist() == [entities(LETTER), []]
    assert table.schema.metadata == {b"owner": b"us"}

    tag("in.parquet", pa.table(TYPED).slice(0, 0), *BODY, "--out", "empty.parquet")
    assert pq.read_schema("empty.parquet").equals(table.schema)


def test_parquet_values_become_json_without_loss(tag):
    first, second = tag("in.parquet", pa.table(TYPED), *BODY).splitlines()
    assert first.startswith(
        '{"id": 18446744073709551615, "price": 1.50, "at": "1970-01-01 00:00:00.000000001", '
        '"days": [{"on": "2024-01-31"}], "due": [["first", "2024-01-31"]], "kind": "a", "blob": "/w==", "score": 0.5'
    )
    assert json.loads(second) == dict.fromkeys(TYPED) | {"entities": []}


def test_the_far_timestamps_of_spark_survive(tag):
    table = pa.table({"until": [datetime(9999, 12, 31)], "body": ["a"]})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert records(tag("in.parquet", None, *BODY))[0]["until"].startswith("9999-12-31")


def test_json_gets_parquet_types_that_hold_the_values_of_all_records(tag, small_blocks):
    columns = {  # the first record's value, the last one's, and what Parquet then holds
        "late": ("null", '"a"', [None, "a"]),
        "count": ("9007199254740993", "1", [2**53 + 1, 1]),
        "share": ("1", "0.5", [1.0, 0.5]),
        "large": ("9007199254740993", "0.5", ["9007199254740993", "0.5"]),
        "huge": ("1", "1" + "0" * 30, ["1", "1" + "0" * 30]),
        "mixed": ("true", '["a"]', ["true", '["a"]']),
        "nested": ('{"a": []}', '{"a": [1], "b": {}}', [{"a": [], "b": None}, {"a": [1], "b": "{}"}]),
        "body": ("NaN", '"\\ud83d"', [None, "\\ud83d"]),
    }
    lines = ["{" + ", ".join(f'"{name}": {each[row]}' for name, each in columns.items()) + "}" for row in (0, 1)]
    tag("in.jsonl", "\n".join(lines), *BODY, "--out", "out.parquet")
    table = pq.read_table("out.parquet")
    assert table.to_pydict() == {name: each[2] for name, each in columns.items()} | {"entities": [[], []]}
    assert table["entities"].type.value_type.field("start").type == pa.int64()


@pytest.mark.parametrize("extreme", [10**30, -(10**30)])
def test_one_integer_beyond_64_bits_makes_text_of_its_column(tag, extreme):
    numbers = [1, extreme, 2]
    tag("in.jsonl", "\n".join(json.dumps({"id": n, "body": ""}) for n in numbers), *BODY, "--out", "out.parquet")
    assert pq.read_table("out.parquet")["id"].to_pylist() == list(map(str, numbers))


def test_csv_cells_are_strings_in_parquet(tag):
    tag("in.csv", "id,body\n007,a\n", *BODY, "--out", "out.parquet")
    assert pq.read_table("out.parquet").to_pylist() == [{"id": "007", "body": "a", "entities": []}]


FORMATS = ["csv", "jsonl", "parquet"]


def save(name, table):
    if name.endswith("parquet"):
        pq.write_table(pa.Table.from_pylist(table), name)
    elif name.endswith("jsonl"):
        Path(name).write_text("".join(json.dumps(record) + "\n" for record in table))
    else:
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows([table[0], *map(dict.values, table)])


def load(name):
    if name.endswith("parquet"):
        return pq.read_table(name).to_pylist()
    if name.endswith("jsonl"):
        return records(Path(name).read_text())
    header, *table = cells(name)
    return [dict(zip(header, row, strict=True)) for row in table]


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("target", FORMATS)
def test_an_existing_entities_field_is_kept_and_said_so_once(tag, small_blocks, source, target):
    save(f"in.{source}", [{"entities": "gold", "body": TEXT}] * 5)
    tag(f"in.{source}", None, *BODY, "--out", f"out.{target}")
    found = load(f"out.{target}")
    assert [record["original_entities"] for record in found] == ["gold"] * 5
    assert all("Elena Garcia" in str(record["entities"]) for record in found)
    assert tag.messages.count("kept as 'original_entities'") == 1


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("target", FORMATS)
def test_redaction_leaves_no_trace_of_the_entities_even_in_earlier_results(tag, source, target):
    save(f"in.{source}", [{"id": "007", "Body": LETTER, "entities": "Elena Garcia"}])
    tag(f"in.{source}", None, *BODY, "--out", f"tagged.{source}")
    tag(f"tagged.{source}", None, *BODY, "--output", "redacted", "--out", f"out.{target}")
    assert load(f"out.{target}") == [{"id": "007", "Body": LETTER.replace(TEXT, REDACTED)}]
    assert "'entities' is left out" in tag.messages
    assert b"Elena" not in Path(f"out.{target}").read_bytes()


def test_a_redacted_dictionary_column_keeps_no_old_text_and_its_nulls(tag):
    table = pa.table({"body": pa.array([TEXT, None]).dictionary_encode()})
    tag("in.parquet", table, *BODY, "--output", "redacted", "--out", "out.parquet")
    assert pq.read_table("out.parquet")["body"].to_pylist() == [REDACTED, None]
    assert b"Elena" not in Path("out.parquet").read_bytes()


def test_redacted_lines_are_otherwise_as_they_were(tag):
    tag("in.txt", f"\t{TEXT}\x0c\n\n  and so on\n", "--output", "redacted", "--out", "out.txt")
    assert Path("out.txt").read_text() == f"\t{REDACTED}\x0c\n\n  and so on\n"


def test_redacting_the_records_of_tokens_drops_the_tokens(tag):
    tag("in.txt", "Elena Garcia left", "--input", "spaced", "--out", "tagged.jsonl")
    assert "Elena" not in tag("tagged.jsonl", None, "--text-column", "text", "--output", "redacted")


@pytest.fixture
def letters():
    for name, text in {"b.txt": LETTER, "2024/a": "", ".hidden/c.txt": TEXT, "scan.pdf": TEXT}.items():
        Path("letters", name).parent.mkdir(parents=True, exist_ok=True)
        Path("letters", name).write_bytes(text.encode())
    return "letters"


def test_each_text_file_of_a_folder_is_one_record(tag, letters, entities):
    assert records(tag(letters, None)) == [
        {"file": "2024/a", "text": "", "entities": []},
        {"file": "b.txt", "text": LETTER, "entities": entities(LETTER)},
    ]
    assert "1 left out: 'scan.pdf'" in tag.messages


def test_a_folder_is_redacted_into_a_new_folder(tag, letters):
    tag(letters, None, "--output", "redacted", "--out", "clean")
    found = {path.as_posix(): path.read_bytes().decode() for path in Path("clean").rglob("*") if path.is_file()}
    assert found == {"clean/2024/a": "", "clean/b.txt": LETTER.replace(TEXT, REDACTED)}
    assert "exists already" in tag(letters, None, "--output", "redacted", "--out", letters, status=1)


def test_a_file_of_a_folder_that_is_no_text_is_named(tag, letters):
    Path(letters, "c.txt").write_bytes(b"a\nZo\xeb")
    assert "c.txt, line 2: this is not utf-8 text" in tag(letters, None, status=1)


@pytest.mark.parametrize("out", ["out.jsonl", "out.csv", "out.parquet", "out.html"])
def test_a_failure_leaves_the_old_output_and_nothing_else(tag, small_blocks, out):
    Path(out).write_text("old")
    assert "line 102:" in tag("in.csv", "id,body\n" + "1,a\n" * 100 + '2,"open', *BODY, "--out", out, status=1)
    assert (Path(out).read_text(), sorted(map(str, Path().iterdir()))) == ("old", ["in.csv", out])


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_a_job_that_is_terminated_leaves_nothing(demo_run):
    command = [sys.executable, "-m", "kerascrf", "tag", demo_run, "--out", "out.jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdin.write(f"{TEXT}\n".encode())
        process.stdin.flush()
        while process.poll() is None and not any(path.stat().st_size for path in Path().rglob("out.jsonl")):
            time.sleep(0.01)
        process.terminate()
        assert (process.wait(), list(Path().iterdir())) == (143, [])


def test_no_input_is_overwritten(tag, letters, demo_run):
    Path("in.csv").write_text("id,body\n1,a\n")
    os.link("in.csv", "twin.csv")
    Path("model").symlink_to(demo_run / "model.onnx")
    Path("atis").mkdir()
    Path("atis/seq.in").write_text("to Oslo\n")
    Path("atis/seq.out").write_text("O B-city\n")
    for name, out, *flags in [
        ("in.csv", "in.csv", *BODY),
        ("in.csv", "twin.csv", *BODY),
        ("in.csv", "model", *BODY),
        (letters, "letters/b.txt"),
        ("atis", "atis/seq.out", "--input", "labelled"),
    ]:
        assert "would overwrite the input" in tag(name, None, "--out", out, *flags, status=1)


def test_standard_input_may_be_a_table_and_is_not_overwritten(demo_run):
    command = [sys.executable, "-m", "kerascrf", "tag", demo_run, *BODY, "--output", "redacted"]
    save("in.parquet", [{"body": TEXT}])
    piped = subprocess.run(command, input=Path("in.parquet").read_bytes(), capture_output=True)
    assert json.loads(piped.stdout) == {"body": REDACTED}
    with Path("in.parquet").open("rb") as file:
        redirected = subprocess.run([*command, "--out", "in.parquet"], stdin=file, capture_output=True)
    assert b"would overwrite the input" in redirected.stderr


def test_json_records_are_answered_as_they_come_and_without_pyarrow(demo_run):
    command = [sys.executable, "-X", "importtime", "-m", "kerascrf", "tag", demo_run, *BODY]
    with (
        Path("imports").open("w") as imports,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=imports) as process,
    ):
        for number in range(2):
            process.stdin.write(json.dumps({"id": number, "body": TEXT}).encode() + b"\n")
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["id"] == number
    assert "pyarrow" not in Path("imports").read_text().split()


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("target", ["csv", "parquet"])
def test_memory_does_not_grow_with_the_table(tag, source, target):
    save(f"in.{source}", [{"body": "a", "attachment": f"{number:>20000}"} for number in range(1500)])  # 30 MB
    tracemalloc.start()
    try:
        tag(f"in.{source}", None, *BODY, "--out", f"out.{target}")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("name", ["in.csv", "in.tsv", "in.jsonl", "in.parquet"])
def test_a_table_without_a_text_column_is_refused(tag, name):
    save(name, [{"id": 1, "body": TEXT}])
    assert "Name the column to tag with --text-column" in tag(name, None, status=1)


@pytest.mark.parametrize("saved", [name for name in SAVED if name not in ("returns alone", "short and padded rows")])
def test_text_that_looks_like_a_table_gets_a_warning_unless_it_is_called_raw(tag, small_blocks, saved):
    tag("in.txt", SAVED[saved])
    assert "looks like a table" in tag.messages
    tag("in.csv", SAVED[saved], "--input", "raw")
    assert not tag.messages


def test_prose_with_commas_gets_no_warning(tag):
    tag("in.txt", "Paris, France\nOslo, Norway\n他来了，又走了\n[Laughter] Yes; no\n")
    assert not tag.messages


@pytest.mark.parametrize(
    ("name", "content", "flags", "message"),
    [
        ("in.csv", "Tickets\nid;text\n1;body\n2;b\n", BODY, "no column 'body'. Give --text-column one of 'id', 'text'"),
        ("in.csv", "body,body\na,b\n", BODY, "may be any of the columns"),
        ("in.csv", "id,body\n1,a\n2,Hello, Ada\n", BODY, "line 3: the row from '2' has 3 cells, and the header 2"),
        ("in.csv", "id,body\n1,Hello\nAda\n", [*BODY, "--output", "redacted"], "line 3: the row from 'Ada' has 1"),
        ("in.csv", 'id,body\n1,"a\n2,"b"\n', BODY, "line 2: a quotation mark is not closed"),
        ("in.csv", "", BODY, "the file is empty"),
        ("in.xlsx", b"PK\3\4", BODY, "Save the sheet as CSV"),
        ("in.jsonl", '{"text": "a"}', BODY, "no column 'body'. Give --text-column one of 'text'"),
        ("in.jsonl", '{"body": "a"}\n{"body": "b\n{"body": "c"}', BODY, "line 2: the JSON is broken or cut off"),
        ("in.jsonl", '{"body": ["a"]}', BODY, "line 1: 'body' holds"),
        ("in.jsonl", '{"body": "a"}\n"b"', BODY, "line 2: expected a record"),
        ("in.jsonl", '{"body": "a", "x": ' + "[" * 600 + "0.5" + "]" * 600 + "}", BODY, "nests too deep"),
        ("in.parquet", b"PAR1\0", BODY, "cannot be read as Parquet"),
        ("in.parquet", pa.table({"body": [["a"]]}), BODY, "and no text"),
        ("in.csv", "body\na", [*BODY, "--input", "json"], "Give one"),
        ("in.txt", "a", ["--out", "out.xlsx"], "Name a .jsonl, .csv or .parquet file"),
        ("in.txt", "a", ["--out", "out.csv", "--output", "html"], "Change one of the two"),
        ("in.txt", "a", ["--output", "parquet"], "Name one with --out"),
        ("in.txt", "a", ["--out", "nowhere/out.csv"], "its folder does not exist"),
        ("in.txt", "a", ["--out", "."], "is a folder"),
        (".", None, [], "holds no text file"),
    ],
    ids=range(21),
)
def test_a_mistake_gets_its_cause_and_a_remedy(tag, name, content, flags, message):
    assert message in tag(name, content, *flags, status=1)
