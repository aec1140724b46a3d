"""What tables, `suggest`, `evaluate` and `compare` cost on inputs of several shapes, as a Markdown table.

    python benchmarks/commands.py RUN TEST

TEST is a labelled file of entities. Each command runs once, in this process, so its start is left out and its time is
CPU time. The baseline is to load the model, and to call `entities` on the same text.
"""

import argparse
import csv
import json
import logging
import os
import shutil
import tempfile
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from rules import cpu_seconds
from shapes import retyped
from tables import table

import kerascrf
from kerascrf import cli
from kerascrf.data import Corpus, read
from kerascrf.data.writing import write

WIDE_COLUMNS, MANY_TYPES = 200, 300
TABLE = "tag RUN --text-column text"
COMMANDS = {
    "Lines of text": "tag RUN lines.txt",
    "One line": "tag RUN line.txt",
    "A file a sentence": "tag RUN folder",
    "CSV to CSV": f"{TABLE} narrow.csv --out out.csv",
    "JSON Lines to Parquet": f"{TABLE} narrow.jsonl --out out.parquet",
    f"Parquet to Parquet, {WIDE_COLUMNS} columns": f"{TABLE} wide.parquet --out out.parquet",
    f"CSV to CSV, {WIDE_COLUMNS} columns": f"{TABLE} wide.csv --out out.csv",
    f"JSON Lines to JSON Lines, {WIDE_COLUMNS} columns": f"{TABLE} wide.jsonl --out out.jsonl",
    f"JSON Lines to Parquet, {WIDE_COLUMNS} columns": f"{TABLE} wide.jsonl --out out.parquet",
    "`suggest`": "suggest LONE lines.txt",
    "`suggest`, which reads the run's files": "suggest RUN lines.txt",
    "`evaluate`": "evaluate LONE gold.txt",
    "`evaluate --html`": "evaluate LONE gold.txt --html out.html",
    f"`evaluate --html`, {MANY_TYPES} types that the model lacks": "evaluate LONE types.txt --html out.html",
    "`evaluate`, one sentence": "evaluate LONE sentence.txt",
    "`compare`": "compare LONE LONE gold.txt",
}


def write_inputs(corpus: Corpus, lines: list[str]) -> None:
    """Write the files that `COMMANDS` read, into the current folder."""
    Path("lines.txt").write_text("\n".join(lines), "utf-8")
    Path("line.txt").write_text(" ".join(lines), "utf-8")
    Path("folder").mkdir()
    for number, line in enumerate(lines):
        Path("folder", f"{number}.txt").write_text(line, "utf-8")
    write_table("narrow", lines, 3)
    write_table("wide", lines, WIDE_COLUMNS)

    sentences = corpus.sentences
    tokens = [token for sentence in sentences for token in sentence.tokens]
    labels = [label for sentence in sentences for label in sentence.labels]
    write(corpus, Path("gold.txt"))
    write(replace(corpus, sentences=[retyped(each, MANY_TYPES) for each in sentences]), Path("types.txt"))
    write(replace(corpus, sentences=[replace(sentences[0], tokens=tokens, labels=labels)]), Path("sentence.txt"))


def write_table(name: str, texts: list[str], columns: int) -> None:
    """Write texts in each format of table, beside columns of integers, fractions and strings in turn."""
    records = [
        {f"c{column}": (row, row / 7, f"cell {row}")[column % 3] for column in range(columns - 1)} | {"text": text}
        for row, text in enumerate(texts)
    ]
    with Path(f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([list(records[0]), *(record.values() for record in records)])
    Path(f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    pq.write_table(pa.Table.from_pylist(records), f"{name}.parquet")


def run_command(arguments: list[str]) -> None:
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        if cli.main(arguments):
            raise SystemExit(f"kerascrf {' '.join(arguments)} failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", metavar="RUN", type=Path)
    parser.add_argument("test", metavar="TEST", type=Path)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    run, corpus = given.run.resolve(), read(given.test)
    lines = [" ".join(sentence.tokens) for sentence in corpus.sentences]

    baseline = min(cpu_seconds(lambda: kerascrf.load(run).entities(lines)) for _ in range(3))
    rows = [["", "Seconds", "Times the baseline"], ["The baseline", f"{baseline:.2f}", "1.0"]]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs(corpus, lines)
        models = {"RUN": str(run), "LONE": shutil.copy(run / "model.onnx", "lone.onnx")}  # which knows of no run
        for title, command in COMMANDS.items():
            arguments = [models.get(word, word) for word in command.split()]
            taken = cpu_seconds(partial(run_command, arguments))
            rows.append([title, f"{taken:.2f}", f"{taken / baseline:.1f}"])
    print(table(rows))


if __name__ == "__main__":
    main()
