"""A file's bytes, and those bytes as text with every line ending in a line feed."""

import io
from pathlib import Path

from kerascrf.data.draft import Fault
from kerascrf.terminal import quote

MAX_BYTES = 512 * 2**20
SAMPLE_LINES = 500  # a file's format and columns are judged from this many lines
TOO_LARGE = f"it holds more than the limit of {MAX_BYTES >> 20} MiB. Give a part of it."
NAME_THE_ENCODING = "Name its encoding with --encoding (such as gbk, cp1252 or utf-16), or save it as UTF-8 text."


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Fault(TOO_LARGE)
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)  # a pipe has no size to look at first
    except OSError as error:
        raise Fault(f"it cannot be opened: {str(error.strerror).lower()}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise Fault(TOO_LARGE)
    if content.startswith((b"PK\3\4", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")):
        raise Fault("it is a workbook or an archive. Save the sheet as CSV in UTF-8, or unpack the archive.")
    return content


def decode(content: bytes, encoding: str) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Fault(f"this is not {encoding} text. {NAME_THE_ENCODING}", line) from None
    except (LookupError, UnicodeError):
        raise Fault(f"it cannot be read in the encoding {quote(encoding)}. {NAME_THE_ENCODING}") from None
    if not text or text.isspace():
        raise Fault("the file is empty. Give tokens with their labels, such as a line 'Oslo B-LOC' for each token.")
    return text


def first_lines(text: str) -> list[str]:
    return text[: 2**18].split("\n", SAMPLE_LINES)[:SAMPLE_LINES]
