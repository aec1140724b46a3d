"""The output of `kerascrf tag` for tokenised input, which says everything twice: as entities and as labels."""

from itertools import accumulate
from typing import Any

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Problem
from kerascrf.data.formats.annotations import AnnotatedText, looks_like_spans, parse_spans, token_ranges
from kerascrf.data.formats.fields import Record, first_item, label_key, record_contexts, sentence_from_record, text_of
from kerascrf.data.formats.offsets import place_spans
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.formats.spans import read_spans
from kerascrf.data.label_spelling import is_span_label
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import Fault, ParsedCorpus, ParsedSentence
from kerascrf.data.schemes import entities
from kerascrf.data.span_tasks import WORD_TYPE, with_word_type

Mention = tuple[int, int, str]  # a start and an end that do not count white space, and a type


def recognises(fields: dict[str, Any]) -> bool:
    if not ("text" in fields and "entities" in fields and "labels" in fields):
        return False
    has_lists = isinstance(first_item(fields.get("tokens")), str) and isinstance(first_item(fields["labels"]), str)
    has_spans = fields["entities"] == [] or looks_like_spans(fields["entities"])
    if not (has_lists and has_spans and isinstance(fields["text"], str)):
        return False
    return bool(token_ranges(fields["tokens"], fields["text"]))


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    key = label_key(records, options.label_column, "labels")
    problems: list[Problem] = []
    with_contexts = list(zip(records, record_contexts(records, options, problems), strict=True))
    if any(looks_like_spans(record.fields.get(key)) for record in records):
        texts = [_annotated(record, key, problems).with_context(context) for record, context in with_contexts]
        return read_spans(texts, problems, options, pattern)

    sentences = [
        sentence_from_record(record, "tokens", key, problems).with_context(context) for record, context in with_contexts
    ]
    if options.label_column == "auto":
        texts = [_annotated(record, "entities", problems) for record in records]
        placed, _ = place_spans(texts, options.span_offsets, "exclusive", problems)
        for sentence, annotated in zip(sentences, placed, strict=True):
            _check_agreement(sentence, annotated)
    sentences = [
        sentence._replace(text=_raw_text(record, sentence)) for record, sentence in zip(records, sentences, strict=True)
    ]
    return ParsedCorpus(f"tokens in 'tokens', labels in {quote(key)}", sentences, problems)


def _annotated(record: Record, key: str, problems: list[Problem]) -> AnnotatedText:
    text = text_of(record, "text")
    given = with_word_type(record.fields.get(key) or [])
    spans = parse_spans(given, text, record.line, problems)
    return AnnotatedText(record.line, text, spans, token_ranges(record.fields.get("tokens"), text))


def _raw_text(record: Record, sentence: ParsedSentence) -> str | None:
    """Give the record's text, unless that is only its tokens joined together, or does not hold them."""
    text = record.fields.get("text")
    if not isinstance(text, str) or text in (" ".join(sentence.tokens), "".join(sentence.tokens)):
        return None
    are_bare = all(token and token == token.strip() for token in sentence.tokens)
    return text if are_bare and token_ranges(sentence.tokens, text) else None


def _check_agreement(sentence: ParsedSentence, annotated: AnnotatedText) -> None:
    """Refuse a record whose entities and labels say different things."""
    text = annotated.text
    printed_before = list(accumulate((not character.isspace() for character in text), initial=0))
    by_entities = {(printed_before[span.start], printed_before[span.end], span.type) for span in annotated.spans}
    readings = _readings_of_labels(sentence)
    if by_entities in readings:
        return
    start, end, _ = min(by_entities ^ readings[0])
    disputed = text[printed_before.index(start) : printed_before.index(end)] if end <= printed_before[-1] else text
    raise Fault(
        f"'entities' and 'labels' disagree on {quote(disputed.strip())}. Make them agree, "
        "or say which you corrected, with --label-column entities or --label-column labels.",
        annotated.line,
    )


def _readings_of_labels(sentence: ParsedSentence) -> list[set[Mention]]:
    """Read the labels both as marking entities and as plain ones. The likelier reading comes first."""
    printed_before = list(accumulate((len("".join(token.split())) for token in sentence.tokens), initial=0))
    as_entities = entities([label[0].upper() + label[1:] for label in sentence.labels])
    as_plain = [(position, position + 1, label) for position, label in enumerate(sentence.labels) if label != "O"]
    both = [as_entities, as_plain] if all(map(is_span_label, sentence.labels)) else [as_plain, as_entities]
    return [
        {(printed_before[start], printed_before[end], kind or WORD_TYPE) for start, end, kind in found}
        for found in both
    ]


FORMAT = RecordFormat("kerascrf tag", recognises, read, keys=("entities",))
