"""Reading what is to be tagged, a block at a time, as it arrives."""

import codecs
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
from kerascrf.data.formats.text import MAX_BYTES, NAME_THE_ENCODING
from kerascrf.errors import KerasCRFError
from kerascrf.inference.progress import Progress

FIRST_BLOCK, BLOCK = 2**11, 2**18  # bytes; blocks grow, so that the first result comes soon
BLOCK_SENTENCES = 2048
_MORE_CELLS = re.compile(r'[ \t\r]|.[,;|]"?(?:O|[BI]-\w+)"?$')


@dataclass(frozen=True)
class Input:
    """An open file, or standard input. `on_read` is told of each number of bytes that comes."""

    stream: io.BufferedIOBase
    path: Path | None
    options: ReadOptions
    on_read: Callable[[int], object]

    @property
    def name(self) -> str:
        return str(self.path or "standard input")

    def lines(self) -> Iterator[list[str]]:
        """Blocks of whole lines. Only a line feed ends one, so that results match lines as `wc` counts them."""
        encoding = self.options.encoding
        try:
            "".encode(encoding), b"  ".decode(encoding, "ignore")
        except (LookupError, ValueError):
            raise KerasCRFError(f"There is no encoding {quote(encoding)}. Try utf-8, gbk or cp1252.") from None
        decoder, size, done = codecs.getincrementaldecoder(encoding)(), FIRST_BLOCK, 0
        unfinished: list[str] = []
        while size:
            content = self.stream.read1(size)
            self.on_read(len(content))
            size = min(2 * size, BLOCK) if content else 0
            try:
                unfinished.append(decoder.decode(content, final=not content))
            except UnicodeError as error:
                before = error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
                raise self.fault(done + before + 1, f"this is not {encoding} text. {NAME_THE_ENCODING}") from None
            if "\n" in unfinished[-1] or not content:
                *lines, rest = "".join(unfinished).removeprefix("" if done else "\ufeff").split("\n")
                lines += [rest] if rest and not content else []
                unfinished, done = [rest], done + len(lines)
                yield [line.removesuffix("\r") for line in lines]

    def fault(self, line: int, message: str) -> KerasCRFError:
        return KerasCRFError(printable(f"{self.name}, line {line}: {message}"))

    def numbered(self) -> Iterator[Iterable[tuple[int, str]]]:
        first = 1
        for lines in self.lines():
            yield enumerate(lines, first)
            first += len(lines)


@contextmanager
def opened(path: Path | None, options: ReadOptions) -> Iterator[Input]:
    """A file, or else standard input, with its progress shown unless the results go to the same terminal."""
    try:
        stream = expanded(path).open("rb") if path else io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    except OSError as error:
        raise KerasCRFError(
            printable(f"{path} cannot be opened: {str(error.strerror).lower()}. Check the path.")
        ) from None
    shown = sys.stderr.isatty() and not (sys.stdout.isatty() or stream.isatty())
    with stream, Progress(os.fstat(stream.fileno()).st_size or None, shown) as progress:
        yield Input(stream, path, options, progress.advance)


def spaced(source: Input) -> Iterator[list[list[str]]]:
    """A sentence a line, with white space between its tokens."""
    return ([line.split() for line in lines] for lines in source.lines())


def column(source: Input) -> Iterator[list[list[str]]]:
    """A token a line, and an empty line after each sentence."""
    sentence: list[str] = []
    for lines in source.numbered():
        sentences = []
        for number, line in lines:
            token = line.strip()
            if _MORE_CELLS.search(token):
                remedy = "If it has labels, give --input labelled; --input json takes any token."
                raise source.fault(number, f"{quote(line)} is not one token. {remedy}")
            if token:
                sentence.append(token)
            elif sentence:
                sentences.append(sentence)
                sentence = []
        yield sentences
    yield [sentence] if sentence else []


def json_lines(source: Input) -> Iterator[list[list[str]]]:
    """A sentence a line, as a list of tokens or as an object that holds one under "tokens"."""

    def tokens(number: int, line: str) -> list[str]:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        found = record.get("tokens") if isinstance(record, dict) else record
        if not (isinstance(found, list) and all(isinstance(token, str) for token in found)):
            raise source.fault(number, f'expected JSON like {{"tokens": ["Ada", "left"]}}, but got {quote(line)}.')
        return found

    return ([tokens(number, line) for number, line in lines if line.strip()] for lines in source.numbered())


def labelled(source: Input) -> Iterator[list[Any]]:
    """Yield the sentences of any file that training reads, or its raw texts if it has character spans.

    Its layout is judged from the whole, so it is read at once.
    """
    with ExitStack() as stack:
        if not (path := source.path):
            path = Path(stack.enter_context(TemporaryDirectory()), "input")
            path.write_bytes(source.stream.read(MAX_BYTES + 1))
        sentences = read(path, source.options, name=source.name).sentences
    given = [sentence.tokens if sentence.text is None else sentence.text for sentence in sentences]
    for first in range(0, len(sentences), BLOCK_SENTENCES):
        yield given[first : first + BLOCK_SENTENCES]


def is_raw(block: list[Any]) -> bool:
    """Tell whether a block holds raw texts, and not sentences of tokens."""
    return bool(block) and isinstance(block[0], str)


def blocks(source: Input, form: str, metadata: Mapping[str, Any]) -> Iterator[list[Any]]:
    """Texts if `form` is raw, and else sentences in the tokens of the model that has this metadata."""
    if form != "labelled" and source.options != ReadOptions(encoding=source.options.encoding):
        raise KerasCRFError(
            "Reading options, but for --encoding, need --input labelled. --output chooses what is written."
        )
    pattern = metadata["token_pattern"]
    readers: dict[str, Callable[[Input], Iterator[list[Any]]]] = {
        "raw": Input.lines,
        "spaced": spaced,
        "column": column,
        "json": json_lines,
        "labelled": labelled,
    }
    found = filter(None, readers[form](source))
    if form != "raw" and "split_from" in metadata:  # it learnt from the characters of such tokens
        return (x if is_raw(x) else [re.findall(pattern, " ".join(tokens)) for tokens in x] for x in found)
    return found
