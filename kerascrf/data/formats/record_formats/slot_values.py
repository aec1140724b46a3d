"""Slots by their values, without offsets, as in SMP-ECDT: {"text": "to Oslo", "slots": {"city": "Oslo"}}."""

import re
from typing import Any

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Problem
from kerascrf.data.formats import names
from kerascrf.data.formats.annotations import AnnotatedText, Span
from kerascrf.data.formats.fields import Record, all_keys, record_contexts, text_key, text_of, without_nulls
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.formats.spans import label_texts
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import Fault, ParsedCorpus
from kerascrf.data.tokenise import LETTER

_KEY = "slots"
_TWO_LETTERS = re.compile(f"{LETTER}{{2}}")


def recognises(fields: dict[str, Any]) -> bool:
    slots = fields.get(_KEY)
    if not isinstance(slots, dict) or not any(isinstance(value, str) for value in slots.values()):
        return False
    others = [key for key in fields if key != _KEY and names.normalize_name(key) not in names.INTENT]
    has_labels = any(names.normalize_name(key) in names.LABELS for key in others if key != "label")
    return not has_labels and not any(isinstance(fields[key], list) for key in others)  # those would be more exact


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    keys = all_keys(records)
    usual = [keys[position] for position in names.matching(keys, names.TEXT)]
    text_field = text_key(records, options.token_column, usual[0] if usual else "text")
    problems: list[Problem] = []
    records = without_nulls(records, text_field, problems)
    texts = [
        _annotated(record, text_field, problems).with_context(context)
        for record, context in zip(records, record_contexts(records, options, problems), strict=True)
    ]
    return label_texts(texts, problems, pattern)


def _annotated(record: Record, text_field: str, problems: list[Problem]) -> AnnotatedText:
    """Find each value in the text. If one is missing or stands twice, the labels of the other words are unknown."""
    text = text_of(record, text_field)
    slots = sorted(dict.fromkeys(_slots(record)), key=lambda slot: -len(slot[1]))
    lower_text = _lower(text)
    spans = []
    taken = bytearray(len(text))  # by longer values: in 'Oslo to Oslo Airport', the short one is that outside
    for kind, value in slots:
        free = [(start, end) for start, end in _places(_lower(value), lower_text) if not any(taken[start:end])]
        if len(free) == 1:
            [(start, end)] = free
            spans.append(Span(start, end, kind))
            taken[start:end] = b"\1" * (end - start)
        else:
            where = f"stands {len(free)} times" if free else "does not stand on its own"
            message = f"{quote(value)} ({quote(kind)}) {where} in the text, so only the other slots are known."
            problems.append(Problem(record.line, "slot not placed", message))
    return AnnotatedText(record.line, text, spans, complete=len(spans) == len(slots))


def _slots(record: Record) -> list[tuple[str, str]]:
    """List the type and the value of each slot that is filled. A type may have a list of values."""
    slots = record.fields.get(_KEY) or {}
    if not isinstance(slots, dict):
        raise Fault(f'{quote(slots)} is not written like the other slots. Write {{"city": "Oslo"}}.', record.line)
    pairs = [(kind, value) for kind, own in slots.items() for value in (own if isinstance(own, list) else [own])]
    return [(kind, str(value).strip()) for kind, value in pairs if value is not None and str(value).strip()]


def _lower(text: str) -> str:
    """Give a text in lower case, with each character in its place: one i for Turkish's two, and one Greek sigma."""
    return text.replace("İ", "i").lower().replace("ı", "i").replace("ς", "σ")


def _places(value: str, text: str) -> list[tuple[int, int]]:
    """Find where a value stands in a text, without cutting a word if that can be helped."""

    def cuts_word(edge: int) -> bool:
        return edge > 0 and bool(_TWO_LETTERS.match(text, edge - 1))

    places = []
    end = 0
    while (start := text.find(value, end)) >= 0:
        end = start + len(value)
        places.append((start, end))
    return [place for place in places if not any(map(cuts_word, place))] or places


FORMAT = RecordFormat("slots by value", recognises, read, keys=(_KEY,))
