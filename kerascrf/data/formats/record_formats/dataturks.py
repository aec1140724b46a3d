"""Dataturks: each annotation has a list of labels and a list of points, whose ends are inclusive."""

from typing import Any

from kerascrf.data.corpus import Problem
from kerascrf.data.formats.annotations import AnnotatedText, parse_spans
from kerascrf.data.formats.fields import Record, first_has, list_of, record_contexts, text_key, text_of, without_nulls
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.formats.spans import read_spans
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import ParsedCorpus, left_out


def recognises(fields: dict[str, Any]) -> bool:
    return first_has(fields.get("annotation"), "label", "points")


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    text_field = text_key(records, options.token_column, "content")
    texts = []
    problems: list[Problem] = []
    records = without_nulls(records, text_field, problems)
    for record, context in zip(records, record_contexts(records, options, problems), strict=True):
        text = text_of(record, text_field)
        if record.fields.get("annotation") is None:
            problems.append(left_out("the record has not been annotated", record.line))
            continue
        items = [item for annotation in list_of(record, "annotation") for item in _labelled_points(annotation)]
        spans = parse_spans(items, text, record.line, problems)
        texts.append(AnnotatedText(record.line, text, spans).with_context(context))
    return read_spans(texts, problems, options, pattern, usual="inclusive")


def _labelled_points(annotation: Any) -> list[Any]:
    match annotation:
        case {"label": label, "points": list(points)} if all(isinstance(point, dict) for point in points):
            return [point | {"label": label} for point in points]
    return [annotation]  # to be refused as no span


FORMAT = RecordFormat("Dataturks", recognises, read, keys=("annotation",))
