"""Prodigy: a manual record labels its whole text, and a binary one accepts or rejects a single suggestion."""

from typing import Any

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Problem
from kerascrf.data.formats.annotations import AnnotatedText, parse_spans, token_ranges
from kerascrf.data.formats.fields import Record, label_key, record_contexts, text_key, text_of, without_nulls
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.formats.spans import read_spans
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import ParsedCorpus, left_out

_ANSWERS = ("accept", "reject", "ignore")
_BINARY_VIEW = "ner"


def recognises(fields: dict[str, Any]) -> bool:
    return "spans" in fields and (fields.get("answer") in _ANSWERS or _has_answered_span(fields["spans"]))


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    text_field = text_key(records, options.token_column, "text")
    spans_field = label_key(records, options.label_column, "spans")
    complete: list[AnnotatedText] = []
    partial: dict[str, AnnotatedText] = {}  # by text, with every suggestion that was accepted for it
    problems: list[Problem] = []
    records = without_nulls(records, text_field, problems)
    for record, context in zip(records, record_contexts(records, options, problems), strict=True):
        line, fields = record
        text, answer = text_of(record, text_field), fields.get("answer")
        if answer in ("reject", "ignore"):
            problems.append(left_out(f"its answer is {quote(answer)}", line))
            continue
        suggested = fields.get(spans_field) or []
        spans = parse_spans(_not_rejected(suggested), text, line, problems)
        tokens = token_ranges(fields.get("tokens"), text)
        # To accept a binary task without any suggestion says that its text has no entity.
        if fields.get("_view_id") == _BINARY_VIEW and suggested:
            without_spans = AnnotatedText(line, text, [], tokens, complete=False).with_context(context)
            partial.setdefault(text, without_spans).spans.extend(spans)
        else:
            complete.append(AnnotatedText(line, text, spans, tokens).with_context(context))
    for record_with_all in complete:
        if binary := partial.pop(record_with_all.text, None):
            record_with_all.spans.extend(binary.spans)
    texts = sorted([*complete, *partial.values()], key=lambda annotated: annotated.line)
    return read_spans(texts, problems, options, pattern)


def _has_answered_span(spans: Any) -> bool:
    return isinstance(spans, list) and any(isinstance(span, dict) and "answer" in span for span in spans)


def _not_rejected(spans: Any) -> Any:
    if not isinstance(spans, list):
        return spans
    return [span for span in spans if not (isinstance(span, dict) and span.get("answer") in ("reject", "ignore"))]


FORMAT = RecordFormat("Prodigy", recognises, read, keys=("spans",))
