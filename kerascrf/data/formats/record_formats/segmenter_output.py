"""The output of `kerascrf tag` or `suggest` for raw text and a segmentation model, whose spans have an empty type."""

from typing import Any

from kerascrf.data.corpus import Problem
from kerascrf.data.formats.annotations import AnnotatedText, parse_spans
from kerascrf.data.formats.fields import Record, first_has, record_contexts, text_of
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.formats.spans import read_spans
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import ParsedCorpus
from kerascrf.data.span_tasks import with_word_type


def recognises(fields: dict[str, Any]) -> bool:
    words: Any = fields.get("entities")
    if "text" not in fields or "tokens" in fields or not first_has(words, "label", "confidence"):
        return False
    return all(isinstance(word, dict) and word.get("label") == "" for word in words)


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    texts = []
    problems: list[Problem] = []
    for record, context in zip(records, record_contexts(records, options, problems), strict=True):
        text = text_of(record, "text")
        spans = parse_spans(with_word_type(record.fields.get("entities") or []), text, record.line, problems)
        texts.append(AnnotatedText(record.line, text, spans).with_context(context))
    parsed = read_spans(texts, problems, options, pattern)
    parsed.task = "segmentation"
    return parsed


FORMAT = RecordFormat("kerascrf tag", recognises, read, keys=("entities",))
