"""A file's bytes as text, with every line ending in a line feed."""

from pathlib import Path

from kerascrf.data.draft import Fault
from kerascrf.terminal import quote

_ENCODING = "Name its encoding with --encoding (such as gbk, cp1252 or utf-16), or save it as UTF-8 text."


def read_text(path: Path, encoding: str) -> str:
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Fault(f"this is not {encoding} text. {_ENCODING}", line) from None
    except (LookupError, UnicodeError):
        raise Fault(f"it cannot be read in the encoding {quote(encoding)}. {_ENCODING}") from None
    if text.count("\0") > len(text) / 10:
        raise Fault(f"it is full of zero bytes, so it is not {encoding} text. {_ENCODING}")
    return text
