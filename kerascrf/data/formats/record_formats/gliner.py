"""GLiNER: tokens in "tokenized_text", and spans in "ner" that count them, with inclusive ends."""

from typing import Any

from kerascrf.data.corpus import Problem
from kerascrf.data.formats.annotations import looks_like_spans, parse_spans
from kerascrf.data.formats.countings import COUNTINGS
from kerascrf.data.formats.fields import Record, as_strings, label_key, list_of, record_contexts, text_key
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.formats.spans import label_tokens
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import ParsedCorpus


def recognises(fields: dict[str, Any]) -> bool:
    return "tokenized_text" in fields and looks_like_spans(fields.get("ner"))


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    tokens_field = text_key(records, options.token_column, "tokenized_text")
    spans_field = label_key(records, options.label_column, "ner")
    inclusive = options.span_offsets == "auto" or COUNTINGS[options.span_offsets].inclusive
    sentences = []
    problems: list[Problem] = []
    for record, context in zip(records, record_contexts(records, options, problems), strict=True):
        tokens = as_strings(list_of(record, tokens_field), "token", record.line)
        spans = parse_spans(record.fields.get(spans_field) or [], "", record.line, problems)
        sentences.append(label_tokens(tokens, spans, inclusive, record.line, problems).with_context(context))
    counting = COUNTINGS["tokens-inclusive" if inclusive else "tokens"]
    return ParsedCorpus(f"spans that count {counting.description}", sentences, problems, scheme="BIO")


FORMAT = RecordFormat("GLiNER", recognises, read, keys=("tokenized_text",))
