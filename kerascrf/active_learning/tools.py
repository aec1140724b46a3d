"""Pre-labelled sentences as the annotation tools doccano and Label Studio import them.

Both tools keep a task's further fields and export them again. One such field names the model's task, by which the
export is read back as entities, as plain labels or as words.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from xml.sax.saxutils import quoteattr

from kerascrf.data.schemes import entity_type
from kerascrf.data.span_tasks import TASK_KEY, WORD_TYPE
from kerascrf.inference import Tagger
from kerascrf.inference.tables.rows import Record
from kerascrf.inference.tables.values import json_line

# The names in Label Studio's own template for named entities, and one for intents.
_TEXT, _SPAN_CONTROL, _INTENT_CONTROL = "text", "label", "intent"
_LAST_OF_ONE_UNIT = "\uffff"  # in UTF-16


def for_doccano(record: Record, task: str) -> Record:
    """Convert a record of `tag` for a doccano project of sequence labelling, or of intents and slots if it has one."""
    text = record["text"]
    offsets = _utf16_offsets(text)
    spans = [[offsets[each["start"]], offsets[each["end"]], each["label"] or WORD_TYPE] for each in record["entities"]]
    intent = record.get("intent")
    labels = {"entities": spans, "cats": [intent["label"]]} if intent else {"label": spans}
    return {"text": text, **labels, TASK_KEY: task}


def for_label_studio(record: Record, task: str) -> Record:
    """Convert a record of `tag` to a task with one prediction. Label Studio counts code points, as `tag` does."""
    results = []
    for entity in record["entities"]:
        region = {key: entity[key] for key in ("start", "end", "text")} | {"labels": [entity["label"] or WORD_TYPE]}
        results.append(_result(_SPAN_CONTROL, "labels", region, entity["confidence"]))
    if intent := record.get("intent"):
        results.append(_result(_INTENT_CONTROL, "choices", {"choices": [intent["label"]]}, intent["confidence"]))
    prediction = {"model_version": "kerascrf", "result": results}
    return {"data": {_TEXT: record["text"], TASK_KEY: task}, "predictions": [prediction]}


CONVERTERS: dict[str, Callable[[Record, str], Record]] = {
    "json": lambda record, task: record,
    "doccano": for_doccano,
    "label-studio": for_label_studio,
}


def output_lines(records: Sequence[Record], output: str) -> Iterator[str]:
    """Write a record a line: as JSON Lines, or as one JSON array for Label Studio, which takes no JSON Lines."""
    if output != "label-studio":
        yield from map(json_line, records)
        return
    yield "[\n"
    for number, record in enumerate(records, 1):
        yield json_line(record).removesuffix("\n") + (",\n" if number < len(records) else "\n")
    yield "]\n"


def labelling_interface(tagger: Tagger) -> str:
    """Write the XML of a Label Studio project that shows this model's predictions."""
    model_types = [entity_type(label, tagger.scheme) for label in tagger.labels]
    types = dict.fromkeys([*model_types, *(tagger.rules.distinct_types() if tagger.rules else ())])
    labels = "".join(f"<Label value={quoteattr(kind or WORD_TYPE)}/>" for kind in types if kind is not None)
    choices = "".join(f"<Choice value={quoteattr(intent)}/>" for intent in tagger.intents)
    controls = f'<Labels name="{_SPAN_CONTROL}" toName="{_TEXT}">{labels}</Labels>'
    if choices:
        controls += f'<Choices name="{_INTENT_CONTROL}" toName="{_TEXT}">{choices}</Choices>'
    return f'<View>{controls}<Text name="{_TEXT}" value="${_TEXT}"/></View>'


def _result(control: str, kind: str, value: Record, confidence: float) -> Record:
    return {"from_name": control, "to_name": _TEXT, "type": kind, "value": value, "score": confidence}


def _utf16_offsets(text: str) -> list[int]:
    """Give each offset in a text, up to its end, as doccano's JavaScript counts it, where an emoji takes two units."""
    return list(accumulate((1 if character <= _LAST_OF_ONE_UNIT else 2 for character in text), initial=0))
