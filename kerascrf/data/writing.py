"""Writing a corpus as JSON Lines or as columns."""

import json
import logging
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from kerascrf.data.corpus import Corpus, Sentence
from kerascrf.data.formats.grid import DOCSTART
from kerascrf.data.options import ReadOptions
from kerascrf.data.reading import read
from kerascrf.data.schemes import convert, entities
from kerascrf.data.spelling import UNKNOWN, UNKNOWN_MARK
from kerascrf.data.trigrams import Trigrams
from kerascrf.errors import KerasCRFError
from kerascrf.files import publish
from kerascrf.terminal import printable, quote

log = logging.getLogger(__name__)


def write(corpus: Corpus, path: Path, scheme: str = "BIO", unknown: str = UNKNOWN_MARK) -> None:
    """Write JSON Lines if the name ends in .jsonl or .json, and else columns. Plain labels stay as they are."""
    name, suffix = printable(str(path)), path.suffix.lower()
    if suffix in (".csv", ".parquet", ".xlsx", ".conllu", ".gz") or path.is_dir():
        raise KerasCRFError(f"{name}: only JSON Lines and columns are written. Name a .jsonl, .txt or .tsv file.")
    if not path.parent.is_dir():
        raise KerasCRFError(f"{name}: its folder does not exist. Make the folder, or choose another path.")
    scheme = "plain" if corpus.scheme == "plain" else scheme
    trigrams = Trigrams(sentence.labels for sentence in corpus.sentences)
    written = trigrams.renamed({label: label for label in trigrams.labels()})
    spelt = [convert(trigram, corpus.scheme, scheme)[1] for trigram in written]
    marked = trigrams.spread([unknown if label == UNKNOWN else label for label in spelt])
    as_json = suffix in (".jsonl", ".json", ".ndjson")
    with publish(path) as draft:
        # Half a surrogate pair has no UTF-8, and its backslash escape is what JSON takes for it.
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.writelines((_json_lines if as_json else _columns)(corpus.sentences, marked))
        if not as_json:
            _check_columns(draft, corpus, trigrams.spread(spelt), unknown)
    if scheme == "IO":
        merged = sum(
            len(entities(before.labels)) - len(entities(after))
            for before, after in zip(corpus.sentences, trigrams.spread(spelt), strict=True)
        )
        if merged:
            log.warning("IO cannot part neighbours of one type: %d entities joined the one before them.", merged)


def _json_lines(sentences: list[Sentence], labels: list[list[str]]) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for sentence, own in zip(sentences, labels, strict=True):
        yield encode({"tokens": sentence.tokens, "labels": own}) + "\n"


def _columns(sentences: list[Sentence], labels: list[list[str]]) -> Iterator[str]:
    document = None
    for sentence, own in zip(sentences, labels, strict=True):
        if sentence.document != document:
            document = sentence.document
            yield f"{DOCSTART}\tO\n\n"
        yield "\n".join(map("\t".join, zip(sentence.tokens, own, strict=True))) + "\n\n"


def _check_columns(draft: Path, corpus: Corpus, labels: list[list[str]], unknown: str) -> None:
    """Columns have no escapes, so read them back to see that every token survived."""
    options = ReadOptions(format="columns", scheme="plain", token_column="1", label_column="2", unknown_label=unknown)
    try:
        back = read(draft, options).sentences
    except KerasCRFError:
        back = []
    lost = [
        ours
        for ours, own, theirs in zip_longest(corpus.sentences, labels, back[: len(labels)])
        if theirs is None or ours.tokens != theirs.tokens or own != theirs.labels
    ]
    if lost:
        odd = (
            (ours, token) for ours in lost for token in ours.tokens if not token.isprintable() or token != token.strip()
        )
        sentence, token = next(odd, (lost[0], " ".join(lost[0].tokens)))
        raise KerasCRFError(
            f"{printable(corpus.name)}, {corpus.unit} {sentence.line}: {quote(token)} would not be read back the same "
            "from columns, which cannot hold tabs, line breaks or spaces around a token. Convert to .jsonl."
        )
