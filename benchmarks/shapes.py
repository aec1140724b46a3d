"""Corpora of the shapes that the speed page covers, cut from English and Chinese ones."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from experiments import Experiments

from kerascrf.data import Sentence, read
from kerascrf.data.schemes import entities, spans_to_labels
from kerascrf.data.writing import write

QUERY, DOCUMENT = 5, 5000  # tokens
CHAINS = ((1, QUERY, 3), (4, DOCUMENT, 3), (32, 50, 300))  # batch, tokens, labels


@dataclass(frozen=True)
class Shape:
    title: str
    sentences: int = 3000  # from the start of the training file
    copies: int = 1
    types: int = 0  # if given, each entity gets one of so many, by its text
    joined: bool = False
    corpus: str = "conll2003"
    documents: bool = False  # whether it keeps the corpus's own
    flags: str = ""


SHAPES = {
    "english": Shape("English, 9 labels"),
    "few": Shape("200 sentences", 200),
    "many": Shape("Ten times CoNLL-2003", 10**9, 10),
    "3-labels": Shape("3 labels", types=1),
    "300-labels": Shape("300 labels", types=150),
    "long": Shape(f"Sentences of {DOCUMENT:,} tokens", joined=True),
    "chinese": Shape("Chinese words", 2000, corpus="uner-zh"),
    "gru": Shape("GRU", flags="--cell gru"),
    "rnn": Shape("RNN", flags="--cell rnn"),
    "2-layers": Shape("Two layers", flags="--layers 2"),
    "3-layers": Shape("Three layers", flags="--layers 3"),
}


def files_of(shape: Shape, corpora: Path, folder: Path) -> dict[str, Path]:
    """Write two columns for each split, unless they are there. Dev has 500 sentences, and test 1,500."""
    counts = {"train": shape.sentences, "dev": 500, "test": 1500}
    files = {split: folder / f"{split}.txt" for split in counts}
    if all(path.exists() for path in files.values()):
        return files
    for split, source in whole_files(shape.corpus, corpora, folder).items():
        corpus = read(source)
        sentences = corpus.sentences[: counts[split]]
        if not shape.documents:
            sentences = [retyped(sentence, shape.types) for sentence in sentences]
        sentences = _joined(sentences) if shape.joined else sentences * (shape.copies if split == "train" else 1)
        write(replace(corpus, sentences=sentences), files[split], "BIO" if corpus.task == "entities" else corpus.scheme)
    return files


def whole_files(corpus: str, corpora: Path, folder: Path) -> dict[str, Path]:
    """Find the three splits of a corpus. Those that it lacks are held out, and written to `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    return Experiments(corpora, folder, vectors={}, teachers={}).files(corpus)


def pieces(sentences: Sequence[Sequence[str]], size: int) -> list[list[str]]:
    """The same tokens, in runs of this size."""
    flat = list(chain.from_iterable(sentences))
    return [flat[first : first + size] for first in range(0, len(flat) - size + 1, size)]


def retyped(sentence: Sentence, types: int) -> Sentence:
    """Give each entity one of so many types, by its text, or with 0 its own. The documents become one."""

    def kind(start: int, end: int, own: str) -> str:
        return f"T{zlib.crc32(' '.join(sentence.tokens[start:end]).encode()) % types}" if types else own

    found = [(start, end, kind(start, end, own)) for start, end, own in entities(sentence.labels)]
    return replace(sentence, labels=spans_to_labels(found, len(sentence.tokens), "BIO"), document=0)


def _joined(sentences: list[Sentence]) -> list[Sentence]:
    tokens, labels = (pieces([getattr(x, side) for x in sentences], DOCUMENT) for side in ("tokens", "labels"))
    return [replace(sentences[0], tokens=one, labels=other) for one, other in zip(tokens, labels, strict=True)]
