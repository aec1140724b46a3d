"""Writing tagged documents as JSON Lines, as columns, as highlighted text or as HTML."""

import html
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from kerascrf._system.terminal import printable
from kerascrf.inference.tagged import Entity, Tagged

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_ANSI_COLOURS = (36, 33, 35, 32, 34, 31)  # cyan, yellow, magenta, green, blue, red
_FIRST_HUE, _GOLDEN_ANGLE = 210, 137  # degrees; such steps keep the hues of neighbouring types apart
_PAGE_HEAD = """\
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
class OutputFormat:
    """How results are written: `header`, then the `lines` of each block of documents, then `footer`."""

    lines: Callable[[Tagged], Iterator[str]]
    header: str = ""
    footer: str = ""


def choose_format(name: str, tokenised: bool, colour: bool) -> OutputFormat:
    """Look up an output format.

    Args:
        name: `json`, `columns`, `text` or `html`.
        tokenised: whether the input was tokens, which JSON then gives back with their labels.
        colour: whether `text` is coloured for a terminal.
    """
    text = partial(_highlighted_lines, escape=_for_terminal, mark=_coloured if colour else _bracketed, line="{}\n")
    paragraphs = partial(_highlighted_lines, escape=_for_html, mark=_mark_element, line='<p dir="auto">{}</p>\n')
    return {
        "json": OutputFormat(partial(_json_lines, tokenised=tokenised)),
        "columns": OutputFormat(_column_lines),
        "text": OutputFormat(text),
        "html": OutputFormat(paragraphs, header=_PAGE_HEAD, footer="</body>\n</html>\n"),
    }[name]


def _json_lines(tagged: Tagged, tokenised: bool) -> Iterator[str]:
    records = [
        {"text": text, "entities": found} for text, found in zip(tagged.documents.texts, tagged.entities(), strict=True)
    ]
    if tokenised:
        for record, (tokens, labels) in zip(records, tagged.sentences(whole_documents=True), strict=True):
            record |= {"tokens": tokens, "labels": labels}
    for line in map(_encode, records):
        if not line.isprintable():  # JSON would let through what a terminal obeys, and what some take for a line break
            escapes = {ord(char): json.dumps(char)[1:-1] for char in set(line) if not char.isprintable()}
            line = line.translate(escapes)
        yield line + "\n"


def _column_lines(tagged: Tagged) -> Iterator[str]:
    for tokens, labels in tagged.sentences():
        if tokens:
            rows = [f"{printable(token)}\t{printable(label)}\n" for token, label in zip(tokens, labels, strict=True)]
            yield "".join(rows) + "\n"


def _highlighted_lines(
    tagged: Tagged, escape: Callable[[str], str], mark: Callable[[Entity, int], str], line: str
) -> Iterator[str]:
    """Yield each text with its entities marked.

    Args:
        tagged: the documents.
        escape: renders the text between entities.
        mark: renders an entity, given the number of its type.
        line: the template in which a whole text stands.
    """
    types = dict.fromkeys(tagged.labels.types[~tagged.labels.outside])
    numbers = {entity_type: number for number, entity_type in enumerate(types)}
    for text, entities in zip(tagged.documents.texts, tagged.entities(), strict=True):
        parts: list[str] = []
        done = 0
        for entity in entities:
            parts.append(escape(text[done : entity["start"]]))
            parts.append(mark(entity, numbers[entity["label"]]))
            done = entity["end"]
        yield line.format("".join(parts) + escape(text[done:]))


def _for_terminal(text: str) -> str:
    """Escape every control character but the tab."""
    return "\t".join(map(printable, text.split("\t")))


def _for_html(text: str) -> str:
    return html.escape(_for_terminal(text))


def _bracketed(entity: Entity, number: int) -> str:
    return f"[{_for_terminal(entity['text'])}]{printable(entity['label'])}"


def _coloured(entity: Entity, number: int) -> str:
    colour = _ANSI_COLOURS[number % len(_ANSI_COLOURS)]
    return f"\x1b[1;{colour}m{_bracketed(entity, number)}\x1b[0m"


def _mark_element(entity: Entity, number: int) -> str:
    hue = (_FIRST_HUE + _GOLDEN_ANGLE * number) % 360
    label = _for_html(entity["label"])
    attributes = f'style="--hue: {hue}" data-label="{label}" title="{entity["confidence"]:.1%}"'
    return f"<mark {attributes}>{_for_html(entity['text'])}</mark>"
