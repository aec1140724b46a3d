"""Files of word vectors, read as a stream: GloVe, word2vec (text and binary) and fastText's .vec."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import IO, Any

import numpy as np

from kerascrf._system.terminal import printable, quote
from kerascrf.data.draft import Fault
from kerascrf.errors import KerasCRFError

MAX_DIM = 8192
Batch = tuple[list[str], np.ndarray]  # words, and float32 [words, dim]
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BATCH, _LONGEST_LINE = 2048, 32 * MAX_DIM
_HEADER = re.compile(rb"\s*([0-9]+)\s+([0-9]+)\s*")
_NO_TEXT = re.compile(rb"[^\t\r\n -~]")
_DIGITS = b"0123456789+-.eE"
_FORMATS = "Give GloVe, word2vec or fastText .vec vectors: on each line a word and its numbers, between spaces."
_AGAIN = "Download or write the file again."
_FOREIGN = {
    b"\xba\x16\x4f\x2f": "a fastText model, not vectors. Give the .vec file that comes with it.",
    b"\x80": "a pickle, which could run code. In gensim, write it out with save_word2vec_format.",
    b"\x1f\x8b": "compressed. End its name in .gz.",
    b"PK\3\4": "an archive. End its name in .zip, or unpack it.",
    b"\xff\xfe": "UTF-16 text. Save it as UTF-8.",
}


def read_vectors(path: Path, wanted: Callable[[str], bool]) -> Iterator[Batch]:
    """The entries that are `wanted`, which is asked once for each, in the file's order. Every row is checked."""
    try:
        with ExitStack() as stack:
            yield from _entries(io.BufferedReader(_open(path, stack), 2**20), wanted)
    except Fault as fault:
        place = f"{path}, {fault.unit} {fault.line}" if fault.line else path
        raise KerasCRFError(printable(f"{place}: {fault}")) from None
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, OSError) as error:
        reason = getattr(error, "strerror", None)
        cause = (
            f"opened: {reason.lower()}. Check the path." if reason else f"unpacked: it is cut off or damaged. {_AGAIN}"
        )
        raise KerasCRFError(printable(f"{path}: it cannot be {cause}")) from None


def _open(path: Path, stack: ExitStack) -> Any:
    if path.suffix.lower() != ".zip":
        return stack.enter_context(_OPENERS.get(path.suffix.lower(), open)(path, "rb"))
    archive = stack.enter_context(zipfile.ZipFile(path))
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise Fault(f"it holds {len(names)} files ({quote(', '.join(names), 200)}). Unpack it, and name one.")
    try:
        return stack.enter_context(archive.open(names[0]))
    except RuntimeError:
        raise Fault("it is encrypted, or compressed in a way that Python cannot read. Unpack it.") from None


def _entries(file: io.BufferedReader, wanted: Callable[[str], bool]) -> Iterator[Batch]:
    if file.peek()[257:262] == b"ustar":
        raise Fault("it is a tar archive. Unpack it, and name the file of vectors.")
    first = file.readline(_LONGEST_LINE).removeprefix(b"\xef\xbb\xbf")
    for start, kind in _FOREIGN.items():
        if first.startswith(start):
            raise Fault(f"it is {kind}")
    lines = chain([first], iter(partial(file.readline, _LONGEST_LINE), b""))
    if header := _HEADER.fullmatch(first):
        count, dim = map(int, header.groups())
        if not 0 < dim <= MAX_DIM:
            raise Fault(f"its header gives vectors of {dim:,} numbers, and the limit is {MAX_DIM:,}. {_FORMATS}", 1)
        ahead = file.peek()[:_LONGEST_LINE].lstrip()
        if _numbers(ahead.split(b"\n")[0]) < min(dim, 2) and _NO_TEXT.search(ahead.partition(b" ")[2][: 4 * dim]):
            return _binary(file, count, dim, wanted)
    return _text(lines, wanted)


def _text(lines: Iterator[bytes], wanted: Callable[[str], bool]) -> Iterator[Batch]:
    rows = ((number, line.rstrip()) for number, line in enumerate(lines, 1) if not line.isspace())
    top = list(islice(rows, 20))
    while top and not _numbers(top[0][1]) and not re.search(rb" -?[0-9]+\.[0-9]", top[0][1]):  # a title
        del top[0]
    header = _HEADER.fullmatch(top[0][1]) if top else None
    top = top[bool(header) :]
    count, dim = map(int, header.groups()) if header else (0, _usual_width([line for _, line in top]))
    if not top or not dim:
        raise Fault(f"it holds no vectors. {_FORMATS}")
    body, spaces, seen, number = chain(top, rows), b" " * (dim - 1), 0, 0
    while batch := list(islice(body, _BATCH)):
        kept = []
        for number, line in batch:
            word, _, values = line.replace(b"\t", b" ").partition(b" ")
            if values.translate(None, _DIGITS) != spaces:
                word, values = _irregular(line, dim, number)
            if wanted(text := word.decode(errors="replace")):
                kept.append((text, values, number))
        seen += len(batch)
        if kept:
            words, fields, numbers = zip(*kept, strict=True)
            yield list(words), _parsed(fields, numbers, dim)
    if seen < count:
        raise Fault(
            f"the file ends after {seen:,} of the {count:,} vectors that its header announces. {_AGAIN}", number
        )


def _numbers(line: bytes) -> int:
    """How many numbers end the line, after its first field."""
    return sum(1 for _ in takewhile(_is_number, line.split()[:0:-1]))


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _usual_width(lines: list[bytes]) -> int:
    return max(Counter(map(_numbers, lines)).items(), key=lambda pair: pair[1], default=(0, 0))[0]


def _irregular(line: bytes, dim: int, number: int) -> tuple[bytes, bytes]:
    """The word and the numbers of a line with other spacing, or with spaces in its word."""
    fields, found = line.split(), _numbers(line)
    word, values = fields[:-dim], fields[-dim:]
    if len(word) > max(dim, 2) and sum(map(_is_number, word)) >= dim:
        raise Fault("it holds several vectors. End each with a line feed.", number)
    blank = len(fields) == dim and line[:1].isspace()  # the word is white space itself
    if not blank and (found < dim or (found > dim and b"." in word[-1])):
        odd = [field for field in values if not _is_number(field)]
        if odd and len(fields) > dim:
            raise Fault(f"{quote(odd[-1].decode(errors='replace'))} is not a number. Mend or remove the line.", number)
        remedy = "Mend or remove the line; if it is the last, the file is cut off."
        raise Fault(f"it has {found:,} numbers, and the other lines have {dim:,}. {remedy}", number)
    _parsed([b" ".join(values)], [number], dim)
    return b" ".join(word), b" ".join(values)


def _parsed(rows: Sequence[bytes], numbers: Sequence[int], dim: int) -> np.ndarray:
    try:
        values = np.loadtxt(rows, np.float32, comments=None, ndmin=2)
    except ValueError:
        values = np.zeros((0, 0), np.float32)
    if values.shape != (len(rows), dim):
        if len(rows) > 1:
            return np.concatenate([_parsed([row], [number], dim) for row, number in zip(rows, numbers, strict=True)])
        raise Fault(f"it does not hold {dim:,} numbers. Mend or remove the line.", numbers[0])
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise Fault(
            "it holds NaN or an infinity. Remove the line, or train the vectors again.", numbers[int(finite.argmin())]
        )
    return values


def _binary(file: IO[bytes], count: int, dim: int, wanted: Callable[[str], bool]) -> Iterator[Batch]:
    entry, rest, seen = re.compile(rb"\n?([^ ]{0,1000}) (.{%d})" % (4 * dim), re.DOTALL), b"", 0
    while seen < count:
        rest, words, rows, place = rest + file.read(2**22), list[str](), list[bytes](), 0
        while seen + len(words) < count and (found := entry.match(rest, place)):
            words.append(found[1].decode(errors="replace"))
            rows.append(found[2])
            place = found.end()
        if not words:
            raise Fault(f"it is cut off or damaged at vector {seen + 1:,} of {count:,}. {_AGAIN}")
        values = np.frombuffer(b"".join(rows), "<f4").reshape(-1, dim)
        if not (finite := np.isfinite(values).all(axis=1)).all():
            word = words[finite.argmin()]
            raise Fault(f"vector {seen + finite.argmin() + 1:,}, of {quote(word)}, holds NaN or an infinity. {_AGAIN}")
        kept = [index for index, word in enumerate(words) if wanted(word)]
        rest, seen = rest[place:], seen + len(words)
        yield [words[index] for index in kept], values[kept]
