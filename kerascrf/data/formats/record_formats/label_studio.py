"""Label Studio: its JSON export has a record for each task, and JSON-MIN and CSV have one for each annotation."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from kerascrf.data.corpus import Problem
from kerascrf.data.formats import names
from kerascrf.data.formats.annotations import AnnotatedText, parse_spans
from kerascrf.data.formats.fields import (
    Record,
    all_keys,
    first_has,
    intent_key,
    record_contexts,
    text_key,
    text_of,
    without_nulls,
)
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.formats.spans import read_spans
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import Fault, ParsedCorpus, left_out

_ANNOTATION_LISTS = ("annotations", "completions")  # the second is the name before Label Studio 1.0
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_SAMPLE_TASKS = 100

Regions = dict[str, list[Any]]  # those of one annotation, by the name of the control that made them


class _Task(NamedTuple):
    data: Record  # what was imported, and the choices of the best annotation
    annotations: list[Regions]  # the finished ones, with the best last


def recognises(fields: dict[str, Any]) -> bool:
    return _is_whole_task(fields) or ("annotation_id" in fields and "annotator" in fields and _has_regions(fields))


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    choice = options.label_column
    if any(_is_whole_task(record.fields) for record in records):
        lists = (choice,) if choice in (*_ANNOTATION_LISTS, "predictions") else _ANNOTATION_LISTS
        choice = "auto" if choice in lists else choice
        tasks = [_whole_task(record, lists) for record in records]
    else:
        tasks = _tasks_of_annotations(records)
    if not any(task.annotations for task in tasks):
        raise Fault(
            "none of its tasks has a finished annotation. Submit some in Label Studio and export again, "
            "or read a model's predictions with --label-column predictions."
        )
    controls = list(dict.fromkeys(name for task in tasks for regions in task.annotations for name in regions))
    if (position := names.chosen(controls, choice, "--label-column")) is not None:
        controls = [controls[position]]
    text_field = _text_field(tasks, options)

    texts = []
    problems: list[Problem] = []
    contexts = record_contexts([task.data for task in tasks], options, problems)
    for (data, annotations), context in zip(tasks, contexts, strict=True):
        if not annotations:
            problems.append(left_out("the task has no finished annotation", data.line))
            continue
        if not without_nulls([data], text_field, problems):
            continue
        if len(annotations) > 1:
            message = f"of {len(annotations)} annotations, the one marked as ground truth or else the last is taken."
            problems.append(Problem(data.line, "several annotations", message))
        text = text_of(data, text_field)
        regions = [region for control in controls for region in annotations[-1].get(control, [])]
        spans = parse_spans(regions, text, data.line, problems)
        texts.append(AnnotatedText(data.line, text, spans).with_context(context))
    parsed = read_spans(texts, problems, options, pattern)
    parsed.description += f", in {names.listed([text_field, *controls])}"
    return parsed


def _is_whole_task(fields: dict[str, Any]) -> bool:
    lists = [fields[key] for key in (*_ANNOTATION_LISTS, "predictions") if key in fields]
    if isinstance(fields.get("data"), dict):
        return any(entries == [] or first_has(entries, "result") for entries in lists)
    return "text" in fields and any(first_has(entries, "result") for entries in lists)


def _has_regions(fields: dict[str, Any]) -> bool:
    return any(map(_are_regions, fields.values()))


def _are_regions(value: Any) -> bool:
    return first_has(value, "start", "labels")


def _whole_task(record: Record, lists: tuple[str, ...]) -> _Task:
    fields = record.fields
    data = fields["data"] if isinstance(fields.get("data"), dict) else fields
    entries: list[Any] = next((fields[key] for key in lists if isinstance(fields.get(key), list)), [])
    finished = [entry for entry in entries if isinstance(entry, dict) and not _was_skipped(entry)]
    finished.sort(key=lambda entry: bool(entry.get("ground_truth")))
    choices = _choices(finished[-1].get("result")) if finished else {}
    return _Task(Record(record.line, data | choices), [_regions(entry.get("result")) for entry in finished])


def _choices(results: Any) -> dict[str, Any]:
    """Collect what an annotation has chosen for the whole text, such as its intent, by the name of the control."""
    choices = {}
    for result in results if isinstance(results, list) else []:
        match result:
            case {"from_name": str(control), "value": {"choices": chosen} as value} if "start" not in value:
                choices[control] = chosen
    return choices


def _regions(results: Any) -> Regions:
    """Collect the labelled regions among an annotation's results, without its relations, choices and comments."""
    regions = defaultdict(list)
    for result in results if isinstance(results, list) else []:
        match result:
            case {"value": {"labels": _} as region}:
                regions[str(result.get("from_name", "label"))].append(region)
    return regions


def _tasks_of_annotations(records: list[Record]) -> list[_Task]:
    """Gather the records of JSON-MIN or CSV by task. A task that nobody has annotated has no annotation id."""
    by_task: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_task[str(record.fields.get("id") or f"line {record.line}")].append(record)
    imported = _imported_keys(records)
    tasks = []
    for copies in by_task.values():
        finished = [fields for _, fields in copies if _is_annotated(fields) and not _was_skipped(fields)]
        finished.sort(key=lambda fields: (_is_true(fields.get("ground_truth")), _number(fields["annotation_id"])))
        annotations = [
            {key: value for key, value in fields.items() if _are_regions(value) and key not in imported}
            for fields in finished
        ]
        best = finished[-1] if finished else copies[0].fields  # it has the annotation's choices beside the task's data
        data = {key: value for key, value in best.items() if key not in _BOOKKEEPING}
        tasks.append(_Task(Record(copies[0].line, data), annotations))
    return tasks


def _imported_keys(records: list[Record]) -> set[str]:
    """Find the keys whose regions came with the tasks: those that CSV has renamed, or that unannotated tasks have."""
    keys = {key for _, fields in records for key, value in fields.items() if _are_regions(value)}
    imported = {key for key in keys if key.startswith("_data_")}
    for _, fields in records:
        if not _is_annotated(fields):
            imported.update(key for key, value in fields.items() if _are_regions(value))
    return imported if keys - imported else set()  # else the control has the imported field's name, and replaces it


def _is_annotated(fields: dict[str, Any]) -> bool:
    return fields.get("annotation_id") not in (None, "")


def _was_skipped(annotation: dict[str, Any]) -> bool:
    return _is_true(annotation.get("was_cancelled")) or _is_true(annotation.get("skipped"))


def _is_true(value: Any) -> bool:
    return str(value).lower() == "true"  # a string in CSV


def _number(annotation_id: Any) -> float:
    try:
        return float(annotation_id)
    except (TypeError, ValueError):
        return 0


def _text_field(tasks: list[_Task], options: ReadOptions) -> str:
    """Find the imported field that was annotated. Exports do not name it, but their regions quote it."""
    tasks = [task for task in tasks if task.annotations]
    records = [task.data for task in tasks[:_SAMPLE_TASKS]]
    keys = [key for key in all_keys(records) if any(isinstance(record.fields.get(key), str) for record in records)]
    intents = intent_key([task.data for task in tasks], options)
    keys = [key for key in keys if key != intents]
    if not keys:
        raise Fault("its tasks hold no text. Export a project of texts, with their data.", records[0].line)
    quotes_found: Counter[str] = Counter()
    for data, annotations in tasks[:_SAMPLE_TASKS] if len(keys) > 1 else ():
        regions = (region for each in annotations for own in each.values() for region in own)
        quoted = next((region.get("text") for region in regions if isinstance(region, dict)), None)
        quotes_found.update(key for key in keys if isinstance(quoted, str) and quoted in str(data.fields.get(key)))
    most = max(quotes_found.values(), default=0)
    likeliest = [key for key in keys if quotes_found[key] == most]
    usual = [likeliest[position] for position in names.matching(likeliest, names.TEXT)]
    if options.token_column == "auto" and not usual and len(likeliest) != 1:
        raise Fault(f"any of its fields ({names.listed(keys)}) could be the text. Name it with --token-column.")
    return text_key(records, options.token_column, (usual or likeliest)[0])


FORMAT = RecordFormat("Label Studio", recognises, read, keys=(*_ANNOTATION_LISTS, "predictions", "annotation_id"))
