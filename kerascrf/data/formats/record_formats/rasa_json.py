"""Rasa's JSON training data: one object, whose examples have a text, an intent and character spans."""

from typing import Any

from kerascrf.data.corpus import Problem
from kerascrf.data.formats.annotations import AnnotatedText, parse_spans
from kerascrf.data.formats.fields import Record, text_of
from kerascrf.data.formats.intents import intent_from_value
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.formats.spans import read_spans
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import ParsedCorpus, counted_in, left_out

_EXAMPLE_LISTS = ("common_examples", "entity_examples")


def recognises(fields: dict[str, Any]) -> bool:
    return isinstance(fields.get("rasa_nlu_data"), dict)


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    sections = [fields["rasa_nlu_data"] for _, fields in records if recognises(fields)]
    lists = [section.get(key) for section in sections for key in _EXAMPLE_LISTS]
    examples = [example for listed in lists if isinstance(listed, list) for example in listed]
    texts = []
    problems: list[Problem] = []
    with counted_in("example"):
        for number, example in enumerate(examples, 1):
            if not isinstance(example, dict):
                problems.append(left_out("the example is no object", number))
                continue
            text = text_of(Record(number, example), "text")
            spans = parse_spans(example.get("entities") or [], text, number, problems)
            intent = intent_from_value(example.get("intent"), number, problems)
            texts.append(AnnotatedText(number, text, spans, intent=intent))
        parsed = read_spans(texts, problems, options, pattern)
    parsed.unit = "example"
    return parsed


FORMAT = RecordFormat("Rasa", recognises, read, keys=("rasa_nlu_data",))
