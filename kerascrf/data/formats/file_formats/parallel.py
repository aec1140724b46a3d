"""Parallel files with a sentence a line: the tokens in seq.in, and their labels in seq.out."""

from itertools import zip_longest
from pathlib import Path

from kerascrf.data.corpus import Problem
from kerascrf.data.formats.fields import split_words
from kerascrf.data.formats.file_formats import FileFormat
from kerascrf.data.formats.text import InputFile, read_text
from kerascrf.data.parsed import ParsedCorpus, sentence_from_lists

_NAMES = ("seq.in", "seq.out")


def recognises(path: Path) -> bool:
    return any((path / name).exists() for name in _NAMES) if path.is_dir() else path.name in _NAMES


def read(file: InputFile) -> ParsedCorpus:
    """Read both files, given either of them or their folder."""
    path = file.path
    paths = [path / name if path.is_dir() else path.with_suffix(Path(name).suffix) for name in _NAMES]
    token_lines, label_lines = (read_text(each, file.options.encoding).split("\n") for each in paths)
    problems: list[Problem] = []
    sentences = [
        sentence_from_lists(split_words(tokens), split_words(labels), number, problems)
        for number, (tokens, labels) in enumerate(zip_longest(token_lines, label_lines, fillvalue=""), 1)
    ]
    return ParsedCorpus(f"tokens in {paths[0].name}, labels in {paths[1].name}", sentences, problems, files=paths)


FORMAT = FileFormat(read, recognises_path=recognises)
