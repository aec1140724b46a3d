"""Rasa's training data in YAML, or in its older Markdown, with entities marked as in 'to [Oslo](city)'."""

import json
import re
from collections.abc import Iterator
from typing import Any

from kerascrf._system.terminal import first_line, quote
from kerascrf.data.corpus import Problem
from kerascrf.data.formats.annotations import AnnotatedText, Span
from kerascrf.data.formats.file_formats import FileFormat
from kerascrf.data.formats.spans import label_texts
from kerascrf.data.formats.text import InputFile
from kerascrf.data.parsed import Fault, ParsedCorpus

_YAML_START = re.compile(r"nlu: *(?:#.*)?$", re.MULTILINE)
_MARKDOWN_START = re.compile(r"^## *intent:", re.MULTILINE)
_LIST_ITEM = re.compile(r"\s*[-*+] *(.*\S)")
_COMMENT = re.compile(r"<!--.*?-->")
# [Oslo](city), [Oslo](city:its value), [Oslo]{"entity": "city"}, or with a list of such objects.
_ENTITY = re.compile(r"\[(?P<text>[^][]+)\](?:\((?P<type>[^:()]+)(?::[^()]+)?\)|(?P<json>\{[^{}]+\}|\[\{[^][]+\}\]))")

Examples = Iterator[tuple[int, str]]  # each with its line


def recognises(lines: list[str]) -> bool:
    return any(_YAML_START.match(line) or _MARKDOWN_START.match(line) for line in lines)


def read(file: InputFile) -> ParsedCorpus:
    is_markdown = _MARKDOWN_START.search(file.text) and not any(map(_YAML_START.match, file.text.split("\n")))
    examples = _markdown_examples(file.text) if is_markdown else _yaml_examples(file.text)
    problems: list[Problem] = []
    texts = [_without_markup(example, line, problems) for line, example in examples]
    parsed = label_texts(texts, problems, file.pattern)
    parsed.description = f"Rasa's {'Markdown' if is_markdown else 'YAML'}, the examples of its intents"
    return parsed


def _markdown_examples(text: str) -> Examples:
    is_intent = False  # and not a synonym, a regex or a lookup table
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("##"):
            is_intent = bool(_MARKDOWN_START.match(line))
        elif is_intent and (item := _LIST_ITEM.match(_COMMENT.sub("", line))):
            yield number, item[1]


def _yaml_examples(text: str) -> Examples:
    import yaml

    try:
        root = yaml.compose(text, yaml.SafeLoader)  # nodes know their lines, and nothing is built from them
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or first_line(error)
        raise Fault(f"the YAML is broken ({cause}). Mend it there.", mark.line + 1 if mark else None) from None
    entries = _items(_field(root, "nlu"))
    blocks = [_field(entry, "examples") for entry in entries if _field(entry, "intent") is not None]
    for block in dict.fromkeys(filter(None, blocks)):  # an alias repeats a node
        if isinstance(block.value, str):
            first = block.start_mark.line + 1 + (block.style in ("|", ">"))
            for number, line in enumerate(block.value.split("\n"), first):
                if item := _LIST_ITEM.match(line):
                    yield number, item[1]
                elif line.strip(" -") and not line.lstrip().startswith("#"):
                    raise Fault(f"{quote(line)} is no example. Start it with '- ', or remove it.", number)
        for entry in _items(block):
            example = _field(entry, "text") or entry
            if isinstance(example.value, str):
                yield example.start_mark.line + 1, example.value.strip()


def _items(node: Any) -> list[Any]:
    return list(dict.fromkeys(node.value)) if node is not None and node.id == "sequence" else []


def _field(node: Any, name: str) -> Any:
    pairs = node.value if node is not None and node.id == "mapping" else []
    return next((value for key, value in pairs if key.value == name), None)


def _without_markup(example: str, line: int, problems: list[Problem]) -> AnnotatedText:
    """Turn an example with inline entities into its plain text and their spans."""
    pieces, spans = [], []
    length = position = 0
    for match in _ENTITY.finditer(example):
        types = [match["type"].strip()] if match["type"] else _types_in_json(match["json"], line)
        if len(types) > 1:
            message = f"{quote(match['text'])} has {len(types)} types, and is read as the first, {quote(types[0])}."
            problems.append(Problem(line, "several labels", message))
        pieces += [example[position : match.start()], match["text"]]
        start = length + match.start() - position
        length, position = start + len(match["text"]), match.end()
        spans.append(Span(start, length, types[0]))
    return AnnotatedText(line, "".join(pieces) + example[position:], spans)


def _types_in_json(source: str, line: int) -> list[str]:
    try:
        value = json.loads(source)
        return list(dict.fromkeys(entry["entity"].strip() for entry in (value if source[0] == "[" else [value])))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Fault(f'{quote(source)} names no entity. Write it as {{"entity": "city"}}.', line) from None


FORMAT = FileFormat(read, recognises_lines=recognises)
