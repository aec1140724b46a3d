"""Tokens a second of CPU time that `read` and `score` reach on labelled files, and on ten copies of the first."""

import argparse
import random
import tempfile
import timeit
from functools import partial
from pathlib import Path
from statistics import median
from time import process_time

from kerascrf._system.terminal import table
from kerascrf.data import read
from kerascrf.evaluation.scores import score


def measure(path: Path, name: str) -> list[str]:
    reading = median(timeit.repeat(partial(read, path), "gc.enable()", process_time, repeat=5, number=1))
    corpus = read(path)
    gold = [sentence.labels for sentence in corpus.sentences]
    generator = random.Random(0)
    found = [labels[::-1] if generator.random() < 0.2 else labels for labels in gold]  # a fifth of them are wrong
    scoring = median(
        timeit.repeat(partial(score, gold, found, corpus.scheme), "gc.enable()", process_time, repeat=3, number=1)
    )
    return [name, *(f"{corpus.token_count / seconds:,.0f}" for seconds in (1, reading, scoring))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="the first must be a column file")
    files = parser.parse_args().files
    rows = [measure(path, f"{path.parent.name}/{path.name}") for path in files]
    with tempfile.TemporaryDirectory() as folder:
        copies = Path(folder, files[0].name)
        copies.write_bytes((files[0].read_bytes() + b"\n") * 10)
        rows.append(measure(copies, f"{rows[0][0]}, ten times"))
    print(table([["file", "tokens", "read, tokens/s", "scored, tokens/s"], *rows]))


if __name__ == "__main__":
    main()
