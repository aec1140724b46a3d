"""Reading the input of `kerascrf tag` a block at a time, as it arrives."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kerascrf._system.files import expanded
from kerascrf._system.terminal import printable, quote
from kerascrf.data import ReadOptions, read
from kerascrf.data.formats.text import MAX_BYTES, decode_chunks
from kerascrf.data.parsed import Fault
from kerascrf.errors import KerasCRFError
from kerascrf.text.alignment import raw_text

FIRST_BLOCK_BYTES, MAX_BLOCK_BYTES = 2**11, 2**18  # blocks double in size, so that the first result comes soon
BLOCK_SENTENCES = 2048  # of a labelled file
PROGRESS_DELAY = 1.0  # seconds; a shorter job shows no progress bar
_SEVERAL_CELLS = re.compile(r'[ \t\r]|.[,;|]"?(?:O|[BI]-\w+)"?$')  # white space in a line, or a label at its end

Block = list[Any]  # raw texts, or else sentences as lists of tokens


@dataclass(frozen=True)
class Input:
    """An open file, or standard input.

    Attributes:
        stream: its bytes.
        path: where it lies, or None for standard input.
        options: its encoding, and how to read it if it is labelled.
        on_read: is called with the size of each chunk of bytes that is read.
    """

    stream: io.BufferedIOBase
    path: Path | None
    options: ReadOptions
    on_read: Callable[[int], object]

    @property
    def name(self) -> str:
        return str(self.path or "standard input")

    def lines(self) -> Iterator[list[str]]:
        """Yield blocks of whole lines. Only a line feed ends one, so that results match lines as `wc` counts them."""
        unfinished: list[str] = []  # the pieces of a line whose end has not come yet
        try:
            for text in decode_chunks(self._chunks(), self.options.encoding):
                unfinished.append(text)
                if "\n" in text:
                    *lines, rest = "".join(unfinished).split("\n")
                    unfinished = [rest]
                    yield [line.removesuffix("\r") for line in lines]
        except Fault as fault:
            raise self.error(fault.line, str(fault)) from None
        if last := "".join(unfinished):
            yield [last.removesuffix("\r")]

    def numbered_lines(self) -> Iterator[Iterable[tuple[int, str]]]:
        """Yield the blocks of `lines`, with each line's number."""
        first = 1
        for lines in self.lines():
            yield enumerate(lines, first)
            first += len(lines)

    def error(self, line: int | None, message: str) -> KerasCRFError:
        """Make an error whose message names this input and the line, if there is one."""
        return KerasCRFError(printable(f"{self.name}, line {line}: {message}" if line else message))

    def _chunks(self) -> Iterator[bytes]:
        """Yield whatever bytes have arrived, without waiting for a full block."""
        size = FIRST_BLOCK_BYTES
        while chunk := self.stream.read1(size):
            self.on_read(len(chunk))
            yield chunk
            size = min(2 * size, MAX_BLOCK_BYTES)


@contextmanager
def opened(path: Path | None, options: ReadOptions) -> Iterator[Input]:
    """Open an input, and show how much of it is read, unless the text or the results are in the same terminal.

    Args:
        path: a file, or None for standard input.
        options: how to read it.
    """
    try:
        stream = expanded(path).open("rb") if path else io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    except OSError as error:
        reason = str(error.strerror).lower()
        raise KerasCRFError(printable(f"{path} cannot be opened: {reason}. Check the path.")) from None
    with stream:
        if not sys.stderr.isatty() or sys.stdout.isatty() or stream.isatty():
            yield Input(stream, path, options, lambda size: None)
            return
        from tqdm import tqdm  # here, so that a pipeline starts sooner

        total = os.fstat(stream.fileno()).st_size or None
        with tqdm(desc="Tagging", total=total, unit="B", unit_scale=True, delay=PROGRESS_DELAY) as bar:
            yield Input(stream, path, options, bar.update)


def blocks(source: Input, form: str, metadata: Mapping[str, Any]) -> Iterator[Block]:
    """Read an input as blocks, none of them empty.

    Args:
        source: the input.
        form: one of `settings.INPUT_FORMS`.
        metadata: that of the model which is to tag it.

    Returns:
        Blocks of raw texts if `form` is `raw` or the file has character spans, and else blocks of sentences.
    """
    if form != "labelled" and source.options != ReadOptions(encoding=source.options.encoding):
        raise KerasCRFError(
            "Reading options, but for --encoding, need --input labelled. --output chooses what is written."
        )
    readers: dict[str, Callable[[Input], Iterator[Block]]] = {
        "raw": Input.lines,
        "spaced": _read_spaced,
        "column": _read_column,
        "json": _read_json_lines,
        "labelled": _read_labelled,
    }
    found = filter(None, readers[form](source))
    if "split_from" in metadata:  # the model has learnt from the characters of such tokens
        return (block if is_raw(block) else _split_again(block, metadata["token_pattern"]) for block in found)
    return found


def is_raw(block: Block) -> bool:
    """Tell whether a block holds raw texts, and not sentences of tokens."""
    return bool(block) and isinstance(block[0], str)


def _split_again(sentences: list[list[str]], token_pattern: str) -> list[list[str]]:
    return [re.findall(token_pattern, " ".join(tokens)) for tokens in sentences]


def _read_spaced(source: Input) -> Iterator[Block]:
    """Read a sentence a line, with white space between its tokens."""
    for lines in source.lines():
        yield [line.split() for line in lines]


def _read_column(source: Input) -> Iterator[Block]:
    """Read a token a line, with an empty line after each sentence."""
    sentence: list[str] = []
    for lines in source.numbered_lines():
        sentences = []
        for number, line in lines:
            token = line.strip()
            if _SEVERAL_CELLS.search(token):
                remedy = "If it has labels, give --input labelled; --input json takes any token."
                raise source.error(number, f"{quote(line)} is not one token. {remedy}")
            if token:
                sentence.append(token)
            elif sentence:
                sentences.append(sentence)
                sentence = []
        yield sentences
    if sentence:
        yield [sentence]


def _read_json_lines(source: Input) -> Iterator[Block]:
    """Read a sentence a line, as a list of tokens or as an object that holds one under "tokens"."""

    def parse(number: int, line: str) -> list[str]:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        tokens = record.get("tokens") if isinstance(record, dict) else record
        if not (isinstance(tokens, list) and all(isinstance(token, str) for token in tokens)):
            raise source.error(number, f'expected JSON like {{"tokens": ["Ada", "left"]}}, but got {quote(line)}.')
        return tokens

    for lines in source.numbered_lines():
        yield [parse(number, line) for number, line in lines if line.strip()]


def _read_labelled(source: Input) -> Iterator[Block]:
    """Read the sentences of any file that training reads, or its raw texts if it has character spans.

    Its format is judged from the whole, so it is read at once.
    """
    with ExitStack() as stack:
        path = source.path
        if path is None:
            path = Path(stack.enter_context(TemporaryDirectory()), "input")
            path.write_bytes(source.stream.read(MAX_BYTES + 1))
        sentences = read(path, source.options, name=source.name).sentences
    has_text = any(sentence.text is not None for sentence in sentences)
    items = [raw_text(sentence) if has_text else sentence.tokens for sentence in sentences]
    for first in range(0, len(items), BLOCK_SENTENCES):
        yield items[first : first + BLOCK_SENTENCES]
