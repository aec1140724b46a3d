"""Tagged documents as JSON Lines, as columns, as highlighted text and as HTML."""

import html
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count

from kerascrf._system.terminal import printable
from kerascrf.inference.tagged import Entity, Tagged

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_COLOURS = (36, 33, 35, 32, 34, 31)
_PAGE = """\
<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Tagged text</title>
<style>
:root { color-scheme: light dark; }
body { font: 17px/2 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem; }
p { white-space: pre-wrap; overflow-wrap: anywhere; }
mark { color: inherit; background: hsl(var(--hue) 80% 55% / .25); border-radius: 4px; padding: .15em .25em;
       margin: 0 .05em; }
mark::after { content: attr(data-label); font-size: .65em; font-weight: 700; margin-left: .3em; unicode-bidi: isolate; }
</style>
</head>
<body>
"""


@dataclass(frozen=True)
class Format:
    lines: Callable[[Tagged], Iterator[str]]
    header: str = ""
    footer: str = ""


def choose_format(name: str, tokenised: bool, colour: bool) -> Format:
    return {
        "json": Format(partial(_json, tokenised=tokenised)),
        "columns": Format(_columns),
        "text": Format(partial(_marked, plain=_shown, mark=_coloured if colour else _bracketed, line="{}\n")),
        "html": Format(
            partial(_marked, plain=_escaped, mark=_element, line='<p dir="auto">{}</p>\n'), _PAGE, "</body>\n</html>\n"
        ),
    }[name]


def _json(tagged: Tagged, tokenised: bool) -> Iterator[str]:
    records = [
        {"text": text, "entities": found} for text, found in zip(tagged.documents.texts, tagged.entities(), strict=True)
    ]
    if tokenised:
        for record, (tokens, labels) in zip(records, tagged.sentences(whole_documents=True), strict=True):
            record |= {"tokens": tokens, "labels": labels}
    for line in map(_encode, records):
        if not line.isprintable():  # JSON would let through what a terminal obeys, and what some take for a line break
            line = line.translate({ord(each): json.dumps(each)[1:-1] for each in set(line) if not each.isprintable()})
        yield line + "\n"


def _columns(tagged: Tagged) -> Iterator[str]:
    for tokens, labels in tagged.sentences():
        if tokens:
            yield "".join(map("{}\t{}\n".format, map(printable, tokens), map(printable, labels))) + "\n"


def _marked(
    tagged: Tagged, plain: Callable[[str], str], mark: Callable[[Entity, int], str], line: str
) -> Iterator[str]:
    """Each text in `line`, with `mark(entity, the number of its type)` for each entity and the rest as `plain`."""
    numbers = dict(zip(dict.fromkeys(tagged.labels.types[~tagged.labels.outside]), count()))
    for text, entities in zip(tagged.documents.texts, tagged.entities(), strict=True):
        parts: list[str] = []
        done = 0
        for entity in entities:
            parts += plain(text[done : entity["start"]]), mark(entity, numbers[entity["label"]])
            done = entity["end"]
        yield line.format("".join(parts) + plain(text[done:]))


def _shown(text: str) -> str:
    return "\t".join(map(printable, text.split("\t")))


def _escaped(text: str) -> str:
    return html.escape(_shown(text))


def _bracketed(entity: Entity, number: int) -> str:
    return f"[{_shown(entity['text'])}]{printable(entity['label'])}"


def _coloured(entity: Entity, number: int) -> str:
    return f"\x1b[1;{_COLOURS[number % len(_COLOURS)]}m{_bracketed(entity, number)}\x1b[0m"


def _element(entity: Entity, number: int) -> str:
    hue = (210 + 137 * number) % 360  # the golden angle keeps neighbours apart
    attributes = f'style="--hue: {hue}" data-label="{_escaped(entity["label"])}" title="{entity["confidence"]:.1%}"'
    return f"<mark {attributes}>{_escaped(entity['text'])}</mark>"
