"""Records, and the look-ups in them that the generic reader and the named formats share."""

import re
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any, NamedTuple

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Problem
from kerascrf.data.formats import names
from kerascrf.data.formats.intents import NO_INTENTS, intent_from_value, intent_position
from kerascrf.data.label_spelling import MISSING_CELLS, is_span_label
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import Context, Fault, ParsedSentence, left_out, sentence_from_lists

SHAPE = 'Write each sentence as {"tokens": [...], "labels": [...]}'
_SAMPLE_RECORDS = 100  # what a key holds is judged from so many of its values
_WORD = re.compile(r"[^ \t\n\x02]+")


class Record(NamedTuple):
    """A JSON object, a row of a table or a dictionary, with the line on which it starts."""

    line: int
    fields: dict[str, Any]


def split_words(text: str) -> list[str]:
    """Split at spaces, tabs and PaddleNLP's U+0002. A no-break or ideographic space can be a token."""
    return _WORD.findall(text)


def split_labels(text: str) -> list[str]:
    """Split a sentence's labels at spaces, or at commas between labels such as B-PER. A comma can be a plain label."""
    if "," in text:
        labels = [label.strip() for label in text.split(",")]
        if all(is_span_label(label) and " " not in label for label in set(labels)):
            return labels
    return split_words(text)


def all_keys(records: Iterable[Record]) -> list[str]:
    """List the keys of all records, in the order in which they first appear."""
    return list(dict.fromkeys(chain.from_iterable(record.fields for record in records)))


def text_key(records: list[Record], choice: str, default: str) -> str:
    """Give the key that --token-column names, or else the format's own."""
    return _chosen_key(records, choice, "--token-column", default)


def label_key(records: list[Record], choice: str, default: str) -> str:
    """Give the key that --label-column names, or else the format's own."""
    return _chosen_key(records, choice, "--label-column", default)


def _chosen_key(records: list[Record], choice: str, flag: str, default: str) -> str:
    keys = all_keys(records)
    position = names.chosen(keys, choice, flag)
    return default if position is None else keys[position]


def without_nulls(records: list[Record], key: str, problems: list[Problem]) -> list[Record]:
    """Leave out the records that have null for their text or tokens, and report them."""
    problems += [left_out(f"its {quote(key)} is null", line) for line, fields in records if fields.get(key, "") is None]
    return [record for record in records if record.fields.get(key, "") is not None]


def text_of(record: Record, key: str) -> str:
    """Give a record's string under this key, or refuse the file."""
    text = record.fields.get(key)
    if not isinstance(text, str):
        raise Fault(f"the record has no string {quote(key)}. Add its text, or remove the record.", record.line)
    return text


def list_of(record: Record, key: str) -> list[Any]:
    """Give a record's list under this key, or refuse the file."""
    items = record.fields.get(key)
    if not isinstance(items, list):
        raise Fault(f"the record has no list {quote(key)}. Add it, or remove the record.", record.line)
    return items


def first_item(value: Any) -> Any:
    """Give the first item of a list. None for an empty one, and for anything else."""
    return value[0] if isinstance(value, list | tuple) and value else None


def first_has(value: Any, *keys: str) -> bool:
    """Tell whether the value is a list that starts with a dictionary which has these keys."""
    item = first_item(value)
    return isinstance(item, dict) and all(key in item for key in keys)


def first_values(records: list[Record], key: str) -> list[Any]:
    """Collect the first values of a key that are not empty, by which to judge what it holds."""
    filled = (value for record in records if (value := record.fields.get(key)))
    return list(islice(filled, _SAMPLE_RECORDS))


def intent_key(records: list[Record], options: ReadOptions) -> str | None:
    """Find the key that holds the records' intents, if there is one."""
    keys = all_keys(records)
    position = intent_position(keys, lambda position: first_values(records, keys[position]), options)
    return None if position is None else keys[position]


def record_contexts(records: list[Record], options: ReadOptions, problems: list[Problem]) -> list[Context]:
    """Read the document and the intent of each record."""
    key = intent_key(records, options) if records and options.intent_column != NO_INTENTS else None
    if key is None:
        return list(map(Context, _document_numbers(records)))
    # Some records may spell the key otherwise, as 'Intent'.
    spellings = [other for other in all_keys(records) if names.normalize_name(other) == names.normalize_name(key)]
    intents = []
    for line, fields in records:
        value = next((fields[each] for each in spellings if fields.get(each) is not None), None)
        intents.append(intent_from_value(value, line, problems))
    return list(map(Context, _document_numbers(records), intents))


def _document_numbers(records: list[Record]) -> list[int | None]:
    """Number the documents that the records name, from 1 in the order in which they appear. A blank names none."""
    keys = all_keys(records)
    found = names.matching(keys, names.DOCUMENT)
    if not found:
        return [None] * len(records)
    numbers: dict[str, int] = {}
    given = (record.fields.get(keys[found[0]]) for record in records)
    written = (str(name).strip() if isinstance(name, str | int | float) else "" for name in given)
    return [None if name in MISSING_CELLS else numbers.setdefault(name, len(numbers) + 1) for name in written]


def sentence_from_record(record: Record, tokens_key: str, labels_key: str, problems: list[Problem]) -> ParsedSentence:
    """Build the sentence of a record that has a label for each token, in lists or in strings."""
    tokens, labels = record.fields.get(tokens_key), record.fields.get(labels_key)
    if not isinstance(tokens, list | str):
        raise Fault(f"the record has no list {quote(tokens_key)}. {SHAPE}.", record.line)
    if not isinstance(labels, list | str):
        raise Fault(f"the record has no list {quote(labels_key)}. {SHAPE}.", record.line)
    if isinstance(labels, str):
        labels = split_labels(labels)
    if isinstance(tokens, str):
        words = split_words(tokens)
        one_label_a_character = len(words) != len(labels) and len(labels) == len(tokens)
        tokens = list(tokens) if one_label_a_character else words
    labels = list(map(str.strip, as_strings(labels, "label", record.line)))
    return sentence_from_lists(as_strings(tokens, "token", record.line), labels, record.line, problems)


def as_strings(items: list[Any], what: str, line: int) -> list[str]:
    """Turn tokens or labels into strings. Integers are written out, and a null becomes an empty string."""
    kinds = set(map(type, items))
    if kinds <= {str}:
        return items
    if not kinds <= {str, int}:
        for position, item in enumerate(items, 1):
            is_text = item is None or isinstance(item, str) or hasattr(item, "__index__")
            if isinstance(item, bool) or not is_text:
                raise Fault(f"{what} {position} is {quote(item)}, which is not text. Write it as a string.", line)
    return ["" if item is None else str(item) for item in items]
