"""A tagged sentence on one line."""

import re
from collections.abc import Iterable, Sequence

from kerascrf._system.terminal import printable
from kerascrf.data.schemes import TokenSpan
from kerascrf.evaluation.scores import units

CONTEXT, MOST_SHOWN = 8, 80  # tokens around what differs, and in all
_WIDE = r"[\u3000-\u9fff\uff00-\uffef]"
_BETWEEN_CHARACTERS = re.compile(rf"(?<={_WIDE})(?<!{_WIDE}{_WIDE}) (?={_WIDE}(?!{_WIDE}))")


def bracketed(tokens: Sequence[str], entities: Iterable[TokenSpan], shown: slice = slice(None)) -> str:
    """Like `[Ada Byron]PER left [伦敦]LOC`: printable, with no spaces between single Chinese characters."""
    words = [token if len(token) <= 40 else f"{token[:40]}…" for token in tokens]
    for start, end, kind in entities:
        words[start] = f"[{words[start]}"
        words[end - 1] += f"]{kind}"
    return printable(_BETWEEN_CHARACTERS.sub("", " ".join(words[shown])))


def contrast(tokens: Sequence[str], first: Sequence[str], second: Sequence[str], scheme: str) -> list[str]:
    """The part of a sentence that two sets of labels differ on, under each. Of plain labels, only those that differ."""
    places = [place for place, (one, other) in enumerate(zip(first, second, strict=True)) if one != other]
    start = max(0, places[0] - CONTEXT)
    shown, differing = slice(start, min(places[-1] + CONTEXT + 1, start + MOST_SHOWN)), set(places)
    marked = (
        [x for x in units(labels, scheme) if scheme != "plain" or x[0] in differing] for labels in (first, second)
    )
    return [bracketed(tokens, entities, shown) for entities in marked]
