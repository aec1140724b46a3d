"""Reading what is to be tagged, a block at a time, as it arrives."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from kerascrf.data.formats.grid import DOCSTART
from kerascrf.errors import KerasCRFError
from kerascrf.terminal import printable, quote

FIRST_BLOCK, BLOCK = 2**11, 2**18  # bytes; blocks grow, so that the first result comes soon
_ENCODING = "Name its encoding with --encoding (such as gbk, cp1252 or utf-16), or save it as UTF-8 text."
_BLANKS = re.compile(r"[ \t\r\u3000]+")  # not every kind of white space: a token may hold a no-break space


@dataclass(frozen=True)
class Source:
    """A stream, and how many bytes of it `on_read` is told of as they come."""

    stream: io.BufferedIOBase
    name: str
    encoding: str
    on_read: Callable[[int], object]

    def lines(self) -> Iterator[list[str]]:
        """Blocks of whole lines. Only a line feed ends one, so that results match lines as `wc` counts them."""
        try:
            "".encode(self.encoding), b"  ".decode(self.encoding, "ignore")
        except (LookupError, ValueError):
            raise KerasCRFError(f"There is no encoding {quote(self.encoding)}. Try utf-8, gbk or cp1252.") from None
        decoder, size, done = codecs.getincrementaldecoder(self.encoding)(), FIRST_BLOCK, 0
        unfinished: list[str] = []
        while size:
            content = self.stream.read1(size)
            self.on_read(len(content))
            size = min(2 * size, BLOCK) if content else 0
            try:
                unfinished.append(decoder.decode(content, final=not content))
            except UnicodeError as error:
                before = error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
                raise self.fault(done + before + 1, f"this is not {self.encoding} text. {_ENCODING}") from None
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


def spaced(source: Source) -> Iterator[list[list[str]]]:
    """A sentence a line, with white space between its tokens."""
    return ([line.split() for line in lines] for lines in source.lines())


def columns(source: Source) -> Iterator[list[list[str]]]:
    """A token a line, in the first column, and an empty line after each sentence."""
    sentence: list[str] = []
    for lines in source.numbered():
        sentences = []
        for number, line in lines:
            if "\r" in line.strip():
                raise source.fault(number, "a carriage return stands within the line. Save the file with line feeds.")
            token = (line.strip().partition("\t")[0] if "\t" in line else _BLANKS.split(line.strip(), 1)[0]).strip()
            if token and token != DOCSTART:
                sentence.append(token)
            elif sentence:
                sentences.append(sentence)
                sentence = []
        yield sentences
    yield [sentence] if sentence else []


def json_lines(source: Source) -> Iterator[list[list[str]]]:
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


TOKENISED = {"spaced": spaced, "columns": columns, "json": json_lines}
