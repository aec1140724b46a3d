"""PubTator: for each article a title line, an abstract line, and a line for each mention or relation."""

import re

from kerascrf._system.terminal import quote
from kerascrf.data.formats.annotations import AnnotatedText, Span
from kerascrf.data.formats.file_formats import FileFormat
from kerascrf.data.formats.spans import read_spans
from kerascrf.data.formats.text import InputFile, lines_of
from kerascrf.data.parsed import Fault, ParsedCorpus

_PASSAGE = re.compile(r"(?P<id>[^\s|]+) ?\|(?P<kind>[ta])\|(?P<text>.*)")
_MENTION = re.compile(r"(?P<id>\S+)\t(?P<start>[0-9]{1,12})\t(?P<end>[0-9]{1,12})\t(?P<text>[^\t]*)\t(?P<type>[^\t]+)")
_RELATION = re.compile(r"\S+\t[^\t0-9][^\t]*\t")


def recognises(lines: list[str]) -> bool:
    title = _PASSAGE.match(next(filter(str.strip, lines), ""))
    if not title or title["kind"] != "t":
        return False
    return any(_MENTION.match(line) or "|a|" in line for line in lines)


def read(file: InputFile) -> ParsedCorpus:
    articles: list[AnnotatedText] = []
    article_id, relations = None, 0
    for number, line in enumerate(lines_of(file.text), 1):
        passage, mention = _PASSAGE.match(line), _MENTION.match(line)
        if passage and passage["kind"] == "t":
            article_id = passage["id"]
            articles.append(AnnotatedText(number, passage["text"], [], document=len(articles) + 1))
        elif passage and passage["id"] == article_id:  # offsets count one character between title and abstract
            articles[-1] = articles[-1]._replace(text=f"{articles[-1].text} {passage['text']}")
        elif mention and mention["id"] == article_id:
            span = Span(int(mention["start"]), int(mention["end"]), mention["type"].strip(), mention["text"], number)
            articles[-1].spans.append(span)
        elif passage or mention:
            raise Fault(f"{quote(line)} does not follow the title of its article. Move it there.", number)
        elif _RELATION.match(line):
            relations += 1
        elif line.strip():
            remedy = "Write a mention as its article, start, end, text and type, between tabs."
            raise Fault(f"{quote(line)} is no line of PubTator's. {remedy}", number)
    parsed = read_spans(articles, [], file.options, file.pattern)
    parsed.description = f"PubTator, {parsed.description}"
    parsed.skipped_lines = relations
    return parsed


FORMAT = FileFormat(read, recognises_lines=recognises)
