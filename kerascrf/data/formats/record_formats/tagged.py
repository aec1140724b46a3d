"""The output of `kerascrf tag` for tokenised input, which says everything twice: as entities and as labels."""

from itertools import accumulate
from typing import Any

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Problem
from kerascrf.data.draft import Draft, Fault, Row
from kerascrf.data.formats.annotations import Annotated, looks_like_spans, parse_spans, token_ranges
from kerascrf.data.formats.fields import Record, document_numbers, first_item, label_key, text_of, token_row
from kerascrf.data.formats.offsets import place_spans
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.formats.spans import read_spans
from kerascrf.data.options import ReadOptions
from kerascrf.data.schemes import entities
from kerascrf.data.spelling import is_span_label

_WORD = "word"  # stands for the empty type of what a segmenter finds
Mention = tuple[int, int, str]  # a start and an end that do not count white space, and a type


def recognises(fields: dict[str, Any]) -> bool:
    if not ("text" in fields and "entities" in fields and "labels" in fields):
        return False
    has_lists = isinstance(first_item(fields.get("tokens")), str) and isinstance(first_item(fields["labels"]), str)
    has_spans = fields["entities"] == [] or looks_like_spans(fields["entities"])
    if not (has_lists and has_spans and isinstance(fields["text"], str)):
        return False
    return bool(token_ranges(fields["tokens"], fields["text"]))


def read(records: list[Record], options: ReadOptions, pattern: str) -> Draft:
    key = label_key(records, options.label_column, "labels")
    documents = document_numbers(records)
    problems: list[Problem] = []
    if any(looks_like_spans(record.fields.get(key)) for record in records):
        texts = [_annotated(record, key, each, problems) for record, each in zip(records, documents, strict=True)]
        return read_spans(texts, problems, options, pattern)

    rows = [token_row(record, "tokens", key, problems, each) for record, each in zip(records, documents, strict=True)]
    if options.label_column == "auto":
        texts = [_annotated(record, "entities", None, problems) for record in records]
        placed, _ = place_spans(texts, options.span_offsets, "exclusive", problems)
        for row, annotated in zip(rows, placed, strict=True):
            _check_agreement(row, annotated)
    rows = [row._replace(text=_raw_text(record, row)) for record, row in zip(records, rows, strict=True)]
    return Draft(f"tokens in 'tokens', labels in {quote(key)}", rows, problems)


def _annotated(record: Record, key: str, document: int | None, problems: list[Problem]) -> Annotated:
    text = text_of(record, "text")
    given = record.fields.get(key) or []
    if isinstance(given, list):
        given = [x | {"label": _WORD} if isinstance(x, dict) and x.get("label") == "" else x for x in given]
    spans = parse_spans(given, text, record.line, problems)
    return Annotated(record.line, text, spans, token_ranges(record.fields.get("tokens"), text), document)


def _raw_text(record: Record, row: Row) -> str | None:
    """The record's text, unless that is only its tokens joined together, or does not hold them."""
    text = record.fields.get("text")
    if not isinstance(text, str) or text in (" ".join(row.tokens), "".join(row.tokens)):
        return None
    are_bare = all(token and token == token.strip() for token in row.tokens)
    return text if are_bare and token_ranges(row.tokens, text) else None


def _check_agreement(row: Row, annotated: Annotated) -> None:
    text = annotated.text
    printed_before = list(accumulate((not character.isspace() for character in text), initial=0))
    by_entities = {(printed_before[span.start], printed_before[span.end], span.type) for span in annotated.spans}
    readings = _readings_of_labels(row)
    if by_entities in readings:
        return
    start, end, _ = min(by_entities ^ readings[0])
    disputed = text[printed_before.index(start) : printed_before.index(end)] if end <= printed_before[-1] else text
    raise Fault(
        f"'entities' and 'labels' disagree on {quote(disputed.strip())}. Make them agree, "
        "or say which you corrected, with --label-column entities or --label-column labels.",
        annotated.line,
    )


def _readings_of_labels(row: Row) -> list[set[Mention]]:
    """What the labels say if they mark entities, and what if each is a plain label. The likelier comes first."""
    printed_before = list(accumulate((len("".join(token.split())) for token in row.tokens), initial=0))
    as_entities = entities([label[0].upper() + label[1:] for label in row.labels])
    as_plain = [(position, position + 1, label) for position, label in enumerate(row.labels) if label != "O"]
    both = [as_entities, as_plain] if all(map(is_span_label, row.labels)) else [as_plain, as_entities]
    return [
        {(printed_before[start], printed_before[end], kind or _WORD) for start, end, kind in found} for found in both
    ]


FORMAT = RecordFormat("kerascrf tag", recognises, read)
