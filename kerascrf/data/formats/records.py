"""Records from JSON, Parquet or Python: which keys hold the tokens and the labels, and in what form."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from kerascrf.data.draft import Draft, Fault, counted_in, pair
from kerascrf.data.formats import names
from kerascrf.data.formats.annotations import TASK, Record, annotated_texts
from kerascrf.data.formats.spans import read_spans
from kerascrf.data.options import ReadOptions
from kerascrf.terminal import quote

_WORD = re.compile(r"[^ \t\n\x02]+")
_SHAPE = 'Write each sentence as {"tokens": [...], "labels": [...]}'


def split_words(text: str) -> list[str]:
    """Split at spaces, tabs and PaddleNLP's U+0002. A no-break or ideographic space can be a token."""
    return _WORD.findall(text)


def read_pairs(pairs: Any) -> Draft:
    """Read (tokens, labels) pairs that are given in Python."""
    if not isinstance(pairs, Iterable):
        raise Fault(f"{quote(pairs)} is neither a path nor a list. Give a path, or (tokens, labels) pairs.")
    rows = []
    with counted_in("sentence"):
        for number, item in enumerate(pairs, 1):
            parts = list(item) if isinstance(item, Iterable) and not isinstance(item, Mapping) else []
            if len(parts) != 2 or not all(isinstance(part, Iterable) and not isinstance(part, str) for part in parts):
                raise Fault(f"{quote(item)} is not a pair of lists. Give (['Ada', 'left'], ['B-PER', 'O']).", number)
            rows.append(pair(*_tokens_and_labels(list(parts[0]), list(parts[1]), number), number))
    return Draft("pairs of tokens and labels", rows, unit="sentence")


def read_records(
    values: list[tuple[int, Any]],
    kind: str,
    options: ReadOptions,
    pattern: str,
    label_names: Mapping[str, list[str]] | None = None,
    name_keys: bool = True,
) -> Draft:
    dicts = [(line, _as_dict(value, line)) for line, value in values]
    records: list[Record] = [(line, {names.fold(key): item for key, item in record.items()}) for line, record in dicts]
    keys: dict[str, str] = {}  # folded, to as first written
    for key in dict.fromkeys(key for _, record in dicts for key in record):
        keys.setdefault(names.fold(key), key)
    if not records:
        return Draft(kind, [])

    label_key = _key(records, keys, options.label_column, "--label-column", names.LABELS, (list, dict))
    examples = [record[label_key] for _, record in records if record.get(label_key)]
    spans = not examples or any(
        isinstance(example, dict) or (isinstance(example, list) and isinstance(example[0], list | tuple | dict))
        for example in examples[:100]
    )
    has_text = options.token_column != "auto" or names.matching(list(keys), names.TEXT)
    if spans and has_text:
        text_key = _key(records, keys, options.token_column, "--token-column", names.TEXT, (str,))
        draft = read_spans(*annotated_texts(records, text_key, label_key), options.span_offsets, pattern)
        draft.description = f"{kind}, {draft.description}" + f" in {quote(keys[label_key])}" * name_keys
        return draft

    token_key = _key(records, keys, options.token_column, "--token-column", names.TOKENS, (list,))
    rows = []
    for line, record in records:
        for key in (token_key, label_key):
            if not isinstance(record.get(key), list | str):
                raise Fault(f"the record has no list {quote(keys[key])}. {_SHAPE}.", line)
        if token_key in names.WORD and isinstance(record[token_key], str):
            raise Fault(f"the record holds a single token. {_SHAPE}, or save the table as CSV.", line)
        rows.append(pair(*_tokens_and_labels(record[token_key], record[label_key], line), line))
    description = kind + f", tokens in {quote(keys[token_key])}, labels in {quote(keys[label_key])}" * name_keys
    return Draft(description, rows, label_names=(label_names or {}).get(keys[label_key], []))


def _as_dict(value: Any, line: int) -> dict[str, Any]:
    match value:
        case {"data": dict(data)}:  # Label Studio
            texts = [item for item in data.values() if isinstance(item, str)]
            unnamed = {"text": texts[0]} if len(texts) == 1 else {}
            return unnamed | data | {key: item for key, item in value.items() if key != "data"} | {TASK: True}
        case dict():
            return value
        case [str(text), dict(annotation)]:  # spaCy
            return {"text": text} | annotation
        case [list(tokens), list(labels)]:
            return {"tokens": tokens, "labels": labels}
    raise Fault(f"{quote(value)} is not a labelled sentence. {_SHAPE}.", line)


def _key(
    records: list[Record], keys: dict[str, str], choice: str, flag: str, usual: tuple[str, ...], kinds: tuple[type, ...]
) -> str:
    """The chosen key, or else the most usual one, and if possible one that holds values of these kinds."""
    folded, written = list(keys), list(keys.values())
    if (position := names.chosen(written, choice, flag)) is not None:
        return folded[position]
    candidates = [folded[position] for position in names.matching(written, usual)]
    if not candidates:
        what = "labels" if usual is names.LABELS else "tokens"
        message = f"none of its keys ({names.listed(written)}) is known to hold {what}. Name the key with {flag}."
        raise Fault(message, records[0][0])
    filled = (key for key in candidates if any(isinstance(r.get(key), kinds) and r[key] for _, r in records))
    return next(filled, candidates[0])


def _tokens_and_labels(tokens: list[Any] | str, labels: list[Any] | str, line: int) -> tuple[list[str], list[str]]:
    if isinstance(labels, str):
        labels = split_words(labels)
    if isinstance(tokens, str):
        words = split_words(tokens)
        tokens = list(tokens) if len(words) != len(labels) == len(tokens) else words
    return _strings(tokens, "token", line), list(map(str.strip, _strings(labels, "label", line)))


def _strings(items: list[Any], what: str, line: int) -> list[str]:
    kinds = set(map(type, items))
    if not kinds <= {str, int}:
        for position, item in enumerate(items, 1):
            if isinstance(item, bool) or not (isinstance(item, str) or hasattr(item, "__index__")):
                raise Fault(f"{what} {position} is {quote(item)}, which is not text. Write it as a string.", line)
    return items if kinds <= {str} else list(map(str, items))
