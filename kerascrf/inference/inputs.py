"""Reading the input of `kerascrf tag` a block at a time, as it arrives."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kerascrf._system.files import expanded
from kerascrf._system.terminal import printable, quote
from kerascrf.data import ReadOptions, read
from kerascrf.data.formats import names
from kerascrf.data.formats.grid import DOCSTART
from kerascrf.data.formats.text import MAX_BYTES, decode_chunks
from kerascrf.data.label_spelling import MISSING_CELLS
from kerascrf.data.parsed import Fault
from kerascrf.errors import KerasCRFError
from kerascrf.text.alignment import raw_text

FIRST_BLOCK_BYTES, MAX_BLOCK_BYTES = 2**11, 2**18  # blocks double in size, so that the first result comes soon
BLOCK_SENTENCES = 2048  # of a labelled file
PROGRESS_DELAY = 1.0  # seconds; a shorter job shows no progress bar
_SEVERAL_CELLS = re.compile(r'[ \t\r]|.[,;|]"?(?:O|[BI]-\w+)"?$')  # white space in a line, or a label at its end

Block = list[Any]  # raw texts, or else sentences as lists of tokens
DocumentId = str | float | None  # neighbours with one id are one document, and None stands alone


class MarkedBlock(Block):
    """A block from a file that can mark documents. `documents` has the id of each item's."""

    def __init__(self, items: Iterable[Any] = (), documents: Iterable[DocumentId] = ()) -> None:
        super().__init__(items)
        self.documents = list(documents)

    def add(self, item: Any, document: DocumentId) -> None:
        self.append(item)
        self.documents.append(document)


@dataclass(frozen=True)
class Input:
    """An open file, standard input or a folder.

    Attributes:
        stream: its bytes. A folder has none.
        path: where it lies, or None for standard input.
        options: its encoding, and how to read it if it is labelled.
        on_read: is called with the size of each chunk of bytes that is read.
        files: those that it has turned out to consist of, such as a folder's.
    """

    stream: "io.BufferedReader[Any]"
    path: Path | None
    options: ReadOptions
    on_read: Callable[[int], object]
    files: list[Path] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.path or "standard input")

    @property
    def is_folder(self) -> bool:
        return self.path is not None and expanded(self.path).is_dir()

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower() if self.path else ""

    def is_read_from(self, path: Path) -> bool:
        """Tell whether this is the file at `path`, by whatever name or link, or redirected to standard input."""
        return not self.is_folder and path.is_file() and os.path.samestat(os.fstat(self.stream.fileno()), path.stat())

    def first_bytes(self) -> bytes:
        """Look at the bytes that have arrived first, and leave them to be read."""
        return self.stream.peek()

    def texts(self) -> Iterator[str]:
        """Yield the text in pieces, as it arrives."""
        try:
            yield from decode_chunks(self._chunks(), self.options.encoding)
        except Fault as fault:
            raise self.error(fault.line, str(fault)) from None

    def lines(self) -> Iterator[list[str]]:
        """Yield blocks of whole lines. Only a line feed ends one, so that results match lines as `wc` counts them."""
        unfinished: list[str] = []  # the pieces of a line whose end has not come yet
        for text in self.texts():
            unfinished.append(text)
            if "\n" in text:
                *lines, rest = "".join(unfinished).split("\n")
                unfinished = [rest]
                yield [line.removesuffix("\r") for line in lines]
        if last := "".join(unfinished):
            yield [last.removesuffix("\r")]

    def numbered_lines(self) -> Iterator[Iterable[tuple[int, str]]]:
        """Yield the blocks of `lines`, with each line's number."""
        first = 1
        for lines in self.lines():
            yield enumerate(lines, first)
            first += len(lines)

    def error(self, line: int | None, message: str, file: Path | None = None) -> KerasCRFError:
        """Make an error whose message names this input, or a `file` within it, and the line if there is one."""
        name = file or self.name
        return KerasCRFError(printable(f"{name}, line {line}: {message}" if line else f"{name}: {message}"))

    def _chunks(self) -> Iterator[bytes]:
        """Yield whatever bytes have arrived, without waiting for a full block."""
        size = FIRST_BLOCK_BYTES
        while chunk := self.stream.read1(size):
            self.on_read(len(chunk))
            yield chunk
            size = min(2 * size, MAX_BLOCK_BYTES)


@contextmanager
def opened(path: Path | None, options: ReadOptions, folders: bool = False, to_file: bool = False) -> Iterator[Input]:
    """Open an input, and show how much of it is read, unless the text or the results are in the same terminal.

    Args:
        path: a file, or None for standard input.
        options: how to read it.
        folders: whether the path may be a folder, whose files the caller then opens.
        to_file: whether the results go to a file, and not to standard output.
    """
    is_quiet = not sys.stderr.isatty() or (sys.stdout.isatty() and not to_file)
    if folders and path and expanded(path).is_dir():
        with _progress(None, is_quiet) as on_read:
            yield Input(io.BufferedReader(io.BytesIO()), path, options, on_read)
        return
    try:
        stream = expanded(path).open("rb") if path else io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    except OSError as error:
        reason = str(error.strerror).lower()
        raise KerasCRFError(printable(f"{path} cannot be opened: {reason}. Check the path.")) from None
    with stream, _progress(os.fstat(stream.fileno()).st_size or None, is_quiet or stream.isatty()) as on_read:
        yield Input(stream, path, options, on_read)


@contextmanager
def _progress(total_bytes: int | None, is_quiet: bool) -> Iterator[Callable[[int], object]]:
    """Provide a function that counts the bytes which are read, and shows them on a progress bar unless `is_quiet`."""
    if is_quiet:
        yield lambda size: None
        return
    from tqdm import tqdm  # here, so that a pipeline starts sooner

    with tqdm(desc="Tagging", total=total_bytes, unit="B", unit_scale=True, delay=PROGRESS_DELAY) as bar:
        yield bar.update


def blocks(source: Input, form: str, metadata: Mapping[str, Any], flag: str = "--input") -> Iterator[Block]:
    """Read an input as blocks, none of them empty.

    Args:
        source: the input.
        form: one of `settings.INPUT_FORMS`.
        metadata: that of the model which is to tag it.
        flag: the one that has chosen the form, for a message that advises another.

    Returns:
        Blocks of raw texts if `form` is `raw` or the file has character spans, and else blocks of sentences.
    """
    if form != "labelled":
        refuse_reading_options(source.options)
    readers: dict[str, Callable[[Input], Iterator[Block]]] = {
        "raw": Input.lines,
        "spaced": _read_spaced,
        "column": partial(_read_column, flag=flag),
        "json": _read_json_lines,
        "labelled": _read_labelled,
    }
    found = filter(None, readers[form](source))
    if "split_from" in metadata:  # the model has learnt from the characters of such tokens
        return (block if is_raw(block) else _split_again(block, metadata["token_pattern"]) for block in found)
    return found


def refuse_reading_options(options: ReadOptions) -> None:
    """Raise if there are options that only a labelled file takes."""
    if options != ReadOptions(encoding=options.encoding):
        raise KerasCRFError(
            "Reading options, but for --encoding, need --input labelled. --output chooses what is written."
        )


def is_raw(block: Block) -> bool:
    """Tell whether a block holds raw texts, and not sentences of tokens."""
    return bool(block) and isinstance(block[0], str)


def document_ids(block: Block) -> list[DocumentId]:
    """Give the id of the document of each item in a block."""
    return block.documents if isinstance(block, MarkedBlock) else [None] * len(block)


def whole_documents(blocks: Iterable[Block]) -> Iterator[Block]:
    """Move the ends of blocks so that none splits a document. A document is held back until the next has begun."""
    held = MarkedBlock()
    for block in blocks:
        finished = MarkedBlock()
        for item, document in zip(block, document_ids(block), strict=True):
            if held and document != held.documents[-1]:
                finished += held
                finished.documents += held.documents
                held = MarkedBlock()
            (finished if document is None else held).add(item, document)
        if finished:
            yield finished
    yield held


def _split_again(sentences: Block, token_pattern: str) -> Block:
    return MarkedBlock((re.findall(token_pattern, " ".join(tokens)) for tokens in sentences), document_ids(sentences))


def _read_spaced(source: Input) -> Iterator[Block]:
    """Read a sentence a line, with white space between its tokens."""
    for lines in source.lines():
        yield [line.split() for line in lines]


def _read_column(source: Input, flag: str) -> Iterator[Block]:
    """Read a token a line, with an empty line after each sentence and -DOCSTART- before each document."""
    sentence: list[str] = []
    document: int | None = None
    for lines in source.numbered_lines():
        block = MarkedBlock()
        for number, line in lines:
            token = line.strip()
            starts_document = token.startswith(DOCSTART) and token.split()[0] == DOCSTART
            if token and not starts_document:
                if _SEVERAL_CELLS.search(token):
                    remedy = f"If it has labels, give {flag} labelled; {flag} json takes any token."
                    raise source.error(number, f"{quote(line)} is not one token. {remedy}")
                sentence.append(token)
            elif sentence:
                block.add(sentence, document)
                sentence = []
            if starts_document:
                document = (document or 0) + 1
        yield block
    if sentence:
        yield MarkedBlock([sentence], [document])


def _read_json_lines(source: Input) -> Iterator[Block]:
    """Read a sentence a line, as a list of tokens or as an object that holds one under "tokens"."""

    def parse(number: int, line: str) -> tuple[list[str], DocumentId]:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        tokens = record.get("tokens") if isinstance(record, dict) else record
        if not (isinstance(tokens, list) and all(isinstance(token, str) for token in tokens)):
            raise source.error(number, f'expected JSON like {{"tokens": ["Ada", "left"]}}, but got {quote(line)}.')
        return tokens, _document_of(record) if isinstance(record, dict) else None

    for lines in source.numbered_lines():
        block = MarkedBlock()
        for number, line in lines:
            if line.strip():
                block.add(*parse(number, line))
        yield block


def _document_of(record: dict[str, Any]) -> DocumentId:
    """Find the document that a record names, under any key that training takes for it."""
    keys = list(record)
    found = names.matching(keys, names.DOCUMENT)
    name = record[keys[found[0]]] if found else None
    return name if isinstance(name, str | int | float) and str(name).strip() not in MISSING_CELLS else None


def _read_labelled(source: Input) -> Iterator[Block]:
    """Read the sentences of any file that training reads, or its raw texts if it has character spans.

    Its format is judged from the whole, so it is read at once.
    """
    with ExitStack() as stack:
        path = source.path
        if path is None:
            path = Path(stack.enter_context(TemporaryDirectory()), "input")
            path.write_bytes(source.stream.read(MAX_BYTES + 1))
        corpus = read(path, source.options, name=source.name)
    source.files.extend(corpus.files)
    sentences = corpus.sentences
    has_text = any(sentence.text is not None for sentence in sentences)
    items = [raw_text(sentence) if has_text else sentence.tokens for sentence in sentences]
    documents = [sentence.document for sentence in sentences]
    parts = (slice(first, first + BLOCK_SENTENCES) for first in range(0, len(items), BLOCK_SENTENCES))
    return (MarkedBlock(items[part], documents[part]) for part in parts)
