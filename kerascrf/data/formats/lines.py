"""A sentence a line: parallel files, word/TAG, and Chinese words between spaces."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, zip_longest
from pathlib import Path

from kerascrf.data.draft import Draft, Fault, Row, pair
from kerascrf.data.formats.records import split_words
from kerascrf.data.formats.text import decode, read_bytes
from kerascrf.data.schemes import spell
from kerascrf.data.spelling import is_span_label
from kerascrf.data.tokenise import UNSPACED
from kerascrf.terminal import quote

PARALLEL = ("seq.in", "seq.out")
# The People's Daily corpus brackets compounds, as in [中央/n 电视台/n]nt.
_SLASHED = re.compile(r"(?:\[(?=[^/]+/))?(?P<token>.+)/(?P<label>[^/\]]+|\])(?:\][a-z]+)?")


def read_parallel(path: Path, encoding: str) -> Draft:
    """Read the tokens of seq.in and the labels of seq.out, given either file or their folder."""
    files = [path / name for name in PARALLEL] if path.is_dir() else [path.with_suffix(end) for end in (".in", ".out")]
    if path.is_dir() and not any(file.exists() for file in files):
        raise Fault("it is a folder without seq.in and seq.out. Give the path of a file in it.")
    texts = []
    for file in files:
        try:
            texts.append(decode(read_bytes(file), encoding).split("\n"))
        except Fault as fault:
            raise Fault(f"in {file.name}, {fault}", fault.line) from None
    lines = enumerate(zip_longest(*texts, fillvalue=""), 1)
    rows = [pair(split_words(tokens), split_words(labels), number) for number, (tokens, labels) in lines]
    return Draft(f"tokens in {files[0].name}, labels in {files[1].name}", rows)


def is_slashed(lines: list[str]) -> bool:
    words = [word for line in lines for word in line.split()]
    return sum("/" in word[1:-1] for word in words) > 0.7 * len(words)


def read_slashed(text: str) -> Draft:
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        matches = list(_slashed(line, number))
        rows.append(Row([match["token"] for match in matches], [match["label"] for match in matches], [number]))
    return Draft("word/TAG lines", rows)


def _slashed(line: str, number: int) -> Iterator[re.Match[str]]:
    for word in split_words(line):
        if not (match := _SLASHED.fullmatch(word)):
            raise Fault(f"{quote(word)} has no label. Write it as word/TAG.", number)
        yield match


def is_segmented(lines: list[str]) -> bool:
    """Whether these are words between spaces, in a script that has none, with no labels at the lines' ends."""
    rows = [words for words in map(str.split, lines) if words]
    if 2 * sum(bool(UNSPACED.search(word)) for words in rows for word in words) <= sum(map(len, rows)):
        return False
    labelled = sum(
        any(map(is_span_label, words[:4])) or (words[-1].isascii() and words[-1].isalpha()) for words in rows
    )
    in_columns = max(map(len, rows)) <= 3 and len({words[-1] for words in rows}) < len(rows) > 4
    return 2 * labelled < len(rows) < 2 * sum(len(words) > 1 for words in rows) and not in_columns


def read_segmented(text: str) -> Draft:
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        words = line.split()
        labels = chain.from_iterable(map(_word_labels, map(len, words)))
        rows.append(Row(list("".join(words)), list(labels), [number]))
    return Draft("words between spaces, as characters to segment; BMES labels", rows, scheme="BMES")


@lru_cache(maxsize=64)
def _word_labels(length: int) -> list[str]:
    return spell([(0, length, "")], length, "BMES")
