"""CLUENER: spans by type and by their text, with inclusive ends, as in {"name": {"彭小军": [[0, 2]]}}."""

from typing import Any

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Problem
from kerascrf.data.formats.annotations import AnnotatedText, parse_spans
from kerascrf.data.formats.fields import Record, label_key, record_contexts, text_key, text_of, without_nulls
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.formats.spans import read_spans
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import Fault, ParsedCorpus, left_out

_KEYS = ("label", "labels", "entities")  # CLUENER's own, and those of corpora that follow it


def recognises(fields: dict[str, Any]) -> bool:
    return "text" in fields and any(fields.get(key) and _is_by_type(fields[key]) for key in _KEYS)


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    usual_key = next(key for _, fields in records for key in _KEYS if fields.get(key) and _is_by_type(fields[key]))
    text_field = text_key(records, options.token_column, "text")
    spans_field = label_key(records, options.label_column, usual_key)
    texts = []
    problems: list[Problem] = []
    records = without_nulls(records, text_field, problems)
    for record, context in zip(records, record_contexts(records, options, problems), strict=True):
        text, by_type = text_of(record, text_field), record.fields.get(spans_field)
        if by_type is None:
            problems.append(left_out(f"the record has no {quote(spans_field)}", record.line))
            continue
        if by_type and not _is_by_type(by_type):
            shape = '{"name": {"彭小军": [[0, 2]]}}'
            raise Fault(f"{quote(by_type)} is not written like the other spans. Write them as {shape}.", record.line)
        items = [
            [*place, kind, quoted] if isinstance(place, list) else place
            for kind, mentions in (by_type or {}).items()
            for quoted, places in mentions.items()
            for place in places
        ]
        spans = parse_spans(items, text, record.line, problems)
        texts.append(AnnotatedText(record.line, text, spans).with_context(context))
    return read_spans(texts, problems, options, pattern, usual="inclusive")


def _is_by_type(value: Any) -> bool:
    return isinstance(value, dict) and all(
        isinstance(mentions, dict) and all(isinstance(places, list) for places in mentions.values())
        for mentions in value.values()
    )


FORMAT = RecordFormat("CLUENER", recognises, read, keys=_KEYS)
