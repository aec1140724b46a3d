"""Character spans as doccano, Label Studio, Prodigy, spaCy, CLUENER and `kerascrf tag` write them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from kerascrf.data.corpus import Problem
from kerascrf.data.draft import Fault
from kerascrf.data.formats.names import fold
from kerascrf.terminal import quote

Record = tuple[int, dict[str, Any]]  # a line, and its values by folded key

TASK = "Label Studio task"  # a key that is added to such records
_STARTS = ("start", "startoffset", "startidx", "startindex", "startpos", "startchar", "begin")
_ENDS = ("end", "endoffset", "endidx", "endindex", "endpos", "endchar")
_TYPES = ("label", "labels", "type", "entitytype", "tag", "entitygroup", "category", "entity")
_QUOTES = ("text", "mention", "entity")
_OFFSET = re.compile(r" *-?[0-9]{1,12}(\.0+)? *")


class Span(NamedTuple):
    start: int
    end: int
    type: str
    quoted: str | None = None  # its text, where the file repeats that


class Annotated(NamedTuple):
    line: int
    text: str
    spans: list[Span]
    token_edges: list[int]  # where the file has tokens of its own


def annotated_texts(records: list[Record], text_key: str, span_key: str) -> tuple[list[Annotated], list[Problem]]:
    texts, problems = [], []
    for line, record in records:
        text, value = record.get(text_key), record.get(span_key)
        if not isinstance(text, str):
            raise Fault(f"the record has no string {quote(text_key)}. Add its text, or remove the record.", line)
        if record.get("answer") in ("reject", "ignore"):  # Prodigy
            problems.append(Problem(line, "left out", f"its answer is {quote(record['answer'])}, so it is left out."))
            continue
        if _is_task(record, value):
            done = [entry for entry in value or [] if not entry.get("was_cancelled")]
            if not done:
                problems.append(Problem(line, "left out", "the task has no finished annotation, so it is left out."))
                continue
            if len(done) > 1:
                message = f"of {len(done)} annotations, the one marked as ground truth or else the last is taken."
                problems.append(Problem(line, "several annotations", message))
            value = _regions(max(reversed(done), key=lambda entry: bool(entry.get("ground_truth"))))
        elif value is None and "answer" not in record:
            problems.append(Problem(line, "no spans", f"it lacks {quote(span_key)}, and is taken to hold no entity."))
        texts.append(Annotated(line, text, list(_spans(value or [], line)), _token_edges(record.get("tokens"))))
    return texts, problems


def _is_task(record: dict[str, Any], value: Any) -> bool:
    """Whether this is a task in Label Studio's full export."""
    if not value:
        return fold(TASK) in record
    return isinstance(value, list) and all(isinstance(entry, dict) and "result" in entry for entry in value)


def _regions(annotation: dict[str, Any]) -> Any:
    """The labelled regions of an annotation, without its relations, choices and comments."""
    if not isinstance(results := annotation["result"], list):
        return results
    values = [result.get("value") for result in results if isinstance(result, dict)]
    return [value for value in values if isinstance(value, dict) and "labels" in value]


def _token_edges(tokens: Any) -> list[int]:
    if not isinstance(tokens, list):
        return []
    given = [token for token in tokens if isinstance(token, dict)]
    return [edge for token in given for edge in (token.get("start"), token.get("end")) if isinstance(edge, int)]


def _spans(value: Any, line: int) -> Iterator[Span]:
    if isinstance(value, dict) and all(isinstance(mentions, dict) for mentions in value.values()):  # CLUENER
        value = [
            [*place, kind, quoted] if isinstance(place, list) else place
            for kind, mentions in value.items()
            for quoted, places in mentions.items()
            for place in (places if isinstance(places, list) else [places])
        ]
    for item in value if isinstance(value, list) else [value]:
        parts = item
        if isinstance(item, dict):
            if item.get("answer") == "reject":
                continue
            parts = list(map(item.get, _span_keys(tuple(item))))
        match parts:
            case [start, end, kind, *rest] if _is_offset(start) and _is_offset(end) and (name := _type(kind)):
                quoted = rest[0] if rest and isinstance(rest[0], str) else None
                yield Span(int(float(start)), int(float(end)), name, quoted)
            case _:
                raise Fault(f'{quote(item)} is not a span. Write its start, end and type, as in [0, 3, "PER"].', line)


@lru_cache(maxsize=64)
def _span_keys(written: tuple[Any, ...]) -> list[Any]:
    """Which of a span's keys hold its start, end, type and text. None for each that it lacks."""
    folded = {fold(str(key)): key for key in written}
    keys = [next((key for key in usual if key in folded), None) for usual in (_STARTS, _ENDS, _TYPES)]
    keys.append(next((key for key in _QUOTES if key in folded and key not in keys), None))
    return [key and folded[key] for key in keys]


def _is_offset(value: Any) -> bool:
    return bool(_OFFSET.fullmatch(str(value)))


def _type(value: Any) -> str:
    match value:
        case str(name) | [str(name)]:
            return name.strip()
        case int(number):
            return str(number)
    return ""
