"""Records from JSON, Parquet, tables or memory: a named format's if one claims them, and else read by their keys."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, groupby
from typing import Any

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Problem
from kerascrf.data.formats import names
from kerascrf.data.formats.annotations import AnnotatedText, looks_like_spans, parse_spans, token_ranges
from kerascrf.data.formats.countings import COUNTINGS
from kerascrf.data.formats.fields import (
    SHAPE,
    Record,
    all_keys,
    as_strings,
    first_item,
    first_values,
    intent_key,
    list_of,
    record_contexts,
    sentence_from_record,
    text_of,
    without_nulls,
)
from kerascrf.data.formats.grid import DOCSTART
from kerascrf.data.formats.list_cells import cell_value, is_list
from kerascrf.data.formats.offsets import counts_tokens_inclusively
from kerascrf.data.formats.record_formats import record_formats
from kerascrf.data.formats.spans import label_tokens, read_spans
from kerascrf.data.label_spelling import is_span_label
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import Fault, ParsedCorpus, ParsedSentence, left_out
from kerascrf.data.span_tasks import declared_task
from kerascrf.data.tokenise import UNSPACED

_NUMBERING = re.compile(r"(?:sentence:? ?)?[0-9]+", re.IGNORECASE)
_TAGGED_WORD_WIDTHS = (2, 3)
_MOST_KEYS = 100  # whose values are looked at, where no key has a usual name


def read_records(values: Iterable[tuple[int, Any]], container: str, options: ReadOptions, pattern: str) -> ParsedCorpus:
    """Read the sentences of records, by the rules of the tool that wrote them or else by their keys.

    Args:
        values: each record, with its line.
        container: what held them, such as "JSON Lines", for the description.
        options, pattern: as `read` takes them.
    """
    numbered = list(values)
    by_word = are_tagged_words([value for _, value in numbered])
    records, nulls = [], []
    for line, value in numbered:
        if _is_null_record(value):
            nulls.append(left_out("the record is null", line))
        elif by_word:
            tokens, labels = unzip_tagged_words(value)
            records.append(Record(line, {"tokens": tokens, "labels": labels}))
        else:
            records.append(Record(line, _as_fields(value, line)))
    if not records:
        return ParsedCorpus(container, [], nulls)
    keys = set(all_keys(records))
    for named in record_formats():
        if named.claims(records, keys):
            parsed = named.read(records, options, pattern)
            parsed.description = f"{container} of {named.name}, {parsed.description}"
            break
    else:
        parsed = _read_by_keys(_with_uniform_keys(records), options, pattern)
        parsed.description = f"{container}, {parsed.description}"
    parsed.problems += nulls
    parsed.task = parsed.task or declared_task(records)
    return parsed


def are_tagged_words(sentences: Sequence[Any], if_ambiguous: bool = False) -> bool:
    """Tell whether each sentence is a list of (word, tag) or of (word, POS, tag), as NLTK has them.

    A sentence of two words has the shape of (tokens, labels) too. If all are such, it counts where labels such as
    B-PER stand, and failing that the answer is `if_ambiguous`.
    """
    widths = set()
    for sentence in sentences:
        if sentence is None:
            continue
        if not isinstance(sentence, list):
            return False
        for word in sentence:
            if not isinstance(word, list) or len(word) not in _TAGGED_WORD_WIDTHS or isinstance(word[-1], list | dict):
                return False
            widths.add(len(word))
    if len(widths) != 1:
        return False
    filled = list(filter(None, sentences))
    if any(len(sentence) != 2 for sentence in filled):
        return True
    fits_words = all(is_span_label(str(word[-1])) for sentence in filled for word in sentence)
    fits_lists = all(is_span_label(str(label)) for _, labels in filled for label in labels)
    return if_ambiguous if fits_words == fits_lists else fits_words


def unzip_tagged_words(sentence: list[list[Any]]) -> list[list[Any]]:
    """Turn a list of (word, tag) or of (word, POS, tag) into the tokens and the labels."""
    return [[word[0] for word in sentence], [word[-1] for word in sentence]]


def _is_null_record(value: Any) -> bool:
    return value is None or (isinstance(value, dict) and all(field is None for field in value.values()))


def _as_fields(value: Any, line: int) -> dict[str, Any]:
    match value:
        case dict():
            return value
        case [str(text), dict(annotation)]:  # as spaCy's training examples are written
            return {"text": text} | annotation
        case [str(text), list(spans)] if not spans or looks_like_spans(spans):
            return {"text": text, "entities": spans}
        case [list(tokens), list(labels)]:
            return {"tokens": tokens, "labels": labels}
    raise Fault(f"{quote(value)} is not a labelled sentence. {SHAPE}.", line)


def _with_uniform_keys(records: list[Record]) -> list[Record]:
    """Lift the fields of a nested "data" object, and spell each key as it is spelt first: 'Text' may follow 'text'."""
    records = list(map(_with_data_lifted, records))
    first_spelling: dict[str, str] = {}
    spelling = {key: first_spelling.setdefault(names.normalize_name(key), key) for key in all_keys(records)}
    if len(first_spelling) == len(spelling):
        return records
    respelt = [Record(line, {spelling[key]: value for key, value in fields.items()}) for line, fields in records]
    lost_a_key = any(len(new.fields) < len(old.fields) for new, old in zip(respelt, records, strict=True))
    return records if lost_a_key else respelt  # 'Sentence #' and 'Sentence' are two keys where a record has both


def _with_data_lifted(record: Record) -> Record:
    nested = record.fields.get("data")
    return Record(record.line, record.fields | nested) if isinstance(nested, dict) else record


def _read_by_keys(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    """Read records that no named format claims: tokens with labels, text with spans, or tokens with spans."""
    labels_key = _labels_key(records, options)
    examples = first_values(records, labels_key)
    if examples and all(isinstance(value, str) and is_list(value) for value in examples):
        records = _with_lists_parsed(records, labels_key, options)
        examples = first_values(records, labels_key)
    are_spans = not examples or any(map(_is_nested, examples))
    tokens_key = _tokens_key(records, options, are_spans)
    problems: list[Problem] = []
    records = without_nulls(records, tokens_key, problems)
    has_token_lists = any(isinstance(value, list) for value in first_values(records, tokens_key))

    if are_spans and not has_token_lists:
        texts = _texts_with_spans(records, tokens_key, labels_key, options, problems)
        usual = "utf-16" if declared_task(records) else "exclusive"  # what `kerascrf suggest` wrote for doccano
        parsed = read_spans(texts, problems, options, pattern, usual)
        parsed.description += f", in {quote(tokens_key)} and {quote(labels_key)}"
        return parsed
    if are_spans and examples:
        return _read_token_spans(records, tokens_key, labels_key, options, problems)
    if names.matching([tokens_key], names.WORD) and not has_token_lists:
        raise Fault(f"the record holds a single token. {SHAPE}, or save the table as CSV.", records[0].line)
    rows = [
        sentence_from_record(record, tokens_key, labels_key, problems).with_context(context)
        for record, context in zip(records, record_contexts(records, options, problems), strict=True)
    ]
    description = f"tokens in {quote(tokens_key)}, labels in {quote(labels_key)}"
    return ParsedCorpus(description, _with_marked_documents(rows), problems)


def _with_marked_documents(rows: list[ParsedSentence]) -> list[ParsedSentence]:
    """Start a document at each record that is only -DOCSTART-, as in conversions of CoNLL-2003, and drop that."""
    if not any(row.tokens == [DOCSTART] for row in rows):
        return rows
    numbers = accumulate(int(row.tokens == [DOCSTART]) for row in rows)
    numbered = (row._replace(document=number or None) for row, number in zip(rows, numbers, strict=True))
    is_named = any(row.document for row in rows)
    return [row for row in (rows if is_named else numbered) if row.tokens != [DOCSTART]]


def _with_lists_parsed(records: list[Record], labels_key: str, options: ReadOptions) -> list[Record]:
    """Parse the labels and tokens of records whose lists have become strings, as they do on a way through CSV."""
    keys = (labels_key, _tokens_key(records, options, for_spans=False))
    parsed = []
    for line, fields in records:
        lists = {key: cell_value(fields[key], key, line) for key in keys if isinstance(fields.get(key), str)}
        parsed.append(Record(line, fields | lists))
    return parsed


def _texts_with_spans(
    records: list[Record], text_key: str, spans_key: str, options: ReadOptions, problems: list[Problem]
) -> list[AnnotatedText]:
    texts = []
    for record, context in zip(records, record_contexts(records, options, problems), strict=True):
        text, value = text_of(record, text_key), record.fields.get(spans_key)
        if value is None:
            message = f"it lacks {quote(spans_key)}, and is taken to hold no entity."
            problems.append(Problem(record.line, "no spans", message))
        spans = parse_spans(value or [], text, record.line, problems)
        tokens = token_ranges(record.fields.get("tokens"), text)
        texts.append(AnnotatedText(record.line, text, spans, tokens).with_context(context))
    return _join_single_spans(texts, problems)


def _join_single_spans(texts: list[AnnotatedText], problems: list[Problem]) -> list[AnnotatedText]:
    """Join the neighbouring records of one text, in a file that has a record for each entity.

    Left apart, each would say that the text's other entities are none.
    """
    if any(len(record.spans) > 1 for record in texts):
        return texts
    joined = []
    for _, neighbours in groupby(texts, key=lambda record: (record.text, record.document, record.intent)):
        records = list(neighbours)
        spans = list(dict.fromkeys(span for record in records for span in record.spans))
        if len(spans) > 1:
            message = f"{len(records):,} records in a row have this text and one entity each, and are read as one."
            problems.append(Problem(records[0].line, "repeated text", message))
            records = [records[0]._replace(spans=spans)]
        joined += records
    return joined


def _read_token_spans(
    records: list[Record], tokens_key: str, spans_key: str, options: ReadOptions, problems: list[Problem]
) -> ParsedCorpus:
    """Read records that have tokens and spans but no text, so that their spans can only count tokens."""
    sentences = [as_strings(list_of(record, tokens_key), "token", record.line) for record in records]
    spans = [parse_spans(record.fields.get(spans_key) or [], "", record.line, problems) for record in records]
    if options.span_offsets != "auto":
        inclusive: bool | None = COUNTINGS[options.span_offsets].inclusive
    elif any(span.end == len(tokens) for tokens, own in zip(sentences, spans, strict=True) for span in own):
        inclusive = False
    else:
        inclusive = counts_tokens_inclusively([span for own in spans for span in own])
    if inclusive is None:
        raise Fault(
            "its spans count tokens, and are too few to show where they end. "
            "Give --span-offsets tokens if [0, 1] is one token, or --span-offsets tokens-inclusive if it is two."
        )
    contexts = record_contexts(records, options, problems)
    rows = [
        label_tokens(tokens, own, inclusive, record.line, problems).with_context(context)
        for record, tokens, own, context in zip(records, sentences, spans, contexts, strict=True)
    ]
    counting = COUNTINGS["tokens-inclusive" if inclusive else "tokens"].description
    description = f"tokens in {quote(tokens_key)}, spans in {quote(spans_key)} that count {counting}"
    return ParsedCorpus(description, rows, problems, scheme="BIO")


def _labels_key(records: list[Record], options: ReadOptions) -> str:
    """Choose the key of the labels or the spans: as the option says, or else by its name and its values."""
    keys = all_keys(records)
    if (position := names.chosen(keys, options.label_column, "--label-column")) is not None:
        return keys[position]
    intents = intent_key(records, options)
    usual = [keys[position] for position in names.matching(keys, names.LABELS) if keys[position] != intents]
    lists = _holding(records, usual, lambda value: isinstance(value, list | tuple | dict))
    spans = _holding(records, lists, looks_like_spans)
    token_keys = [keys[position] for position in names.matching(keys, names.TOKENS)]
    if spans and not _holding(records, token_keys, lambda value: isinstance(value, list)):
        return spans[0]  # beside raw text, a list of names is more likely to classify the whole record
    if lists:
        return lists[0]
    spans = _holding(records, keys[:_MOST_KEYS], looks_like_spans)
    if len(spans) == 1 and not names.matching(spans, names.TOKENS):
        return spans[0]
    if usual:
        return usual[0]
    message = f"none of its keys ({names.listed(keys)}) is known to hold labels. Name the key with --label-column."
    raise Fault(message, records[0].line)


def _tokens_key(records: list[Record], options: ReadOptions, for_spans: bool) -> str:
    """Choose the key of the tokens or the text. Spans prefer a text, and labels a list of tokens."""
    keys = all_keys(records)
    if (position := names.chosen(keys, options.token_column, "--token-column")) is not None:
        return keys[position]
    usual = [keys[position] for position in names.matching(keys, names.TOKENS)]
    strings = _holding(records, usual, lambda value: isinstance(value, str))
    strings.sort(key=lambda key: all(map(_is_numbering, first_values(records, key))))
    lists = _holding(records, usual, lambda value: isinstance(value, list))
    if found := (strings + lists if for_spans else lists + strings):
        return found[0]
    intents = intent_key(records, options)
    prose = _holding(records, [key for key in keys[:_MOST_KEYS] if key != intents], _is_prose)
    if for_spans and len(prose) == 1:
        return prose[0]
    if usual:
        return usual[0]
    message = f"none of its keys ({names.listed(keys)}) is known to hold tokens. Name the key with --token-column."
    raise Fault(message, records[0].line)


def _holding(records: list[Record], keys: list[str], test: Callable[[Any], bool]) -> list[str]:
    """Keep those of the keys that hold a value which passes the test."""
    return [key for key in keys if any(map(test, first_values(records, key)))]


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict) or isinstance(first_item(value), list | tuple | dict)


def _is_prose(value: Any) -> bool:
    return isinstance(value, str) and (" " in value or bool(UNSPACED.search(value)))


def _is_numbering(value: Any) -> bool:
    return bool(_NUMBERING.fullmatch(str(value)))
