"""A tagged sentence on one line."""

import re
from collections.abc import Iterable, Sequence

from kerascrf.data.schemes import Entity
from kerascrf.terminal import printable

_WIDE = r"[\u3000-\u9fff\uff00-\uffef]"
_BETWEEN_CHARACTERS = re.compile(rf"(?<={_WIDE})(?<!{_WIDE}{_WIDE}) (?={_WIDE}(?!{_WIDE}))")


def bracketed(tokens: Sequence[str], entities: Iterable[Entity], shown: slice = slice(None)) -> str:
    """Like `[Ada Byron]PER left [伦敦]LOC`: printable, with no spaces between single Chinese characters."""
    words = [token if len(token) <= 40 else f"{token[:40]}…" for token in tokens]
    for start, end, kind in entities:
        words[start] = f"[{words[start]}"
        words[end - 1] += f"]{kind}"
    return printable(_BETWEEN_CHARACTERS.sub("", " ".join(words[shown])))
