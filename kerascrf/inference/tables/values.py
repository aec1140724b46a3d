"""The values of a record's fields, written as JSON or as text without losing a digit."""

import base64
import json
import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, allow_nan=False).encode


@dataclass(frozen=True, slots=True)
class Number:
    """A JSON number that is no integer, as its file spells it: a float would round it, and drop the zero of 1.50."""

    spelling: str

    def __reduce__(self) -> tuple[type["Number"], tuple[str]]:
        return Number, (self.spelling,)  # pickles four times as fast as a frozen dataclass does by itself


_WRITTEN_AS_IN_JSON = (Number, int, float, Decimal, dict, list, tuple)


def is_missing(value: Any) -> bool:
    """Tell whether a value from JSON is null, or the NaN that pandas writes for any empty cell."""
    return value is None or (isinstance(value, Number) and value.spelling == "NaN")


def json_line(record: dict[str, Any]) -> str:
    """Write a record as a line of JSON Lines."""
    line = to_json(record)
    if not line.isprintable():  # JSON would let through what a terminal obeys, and what some take for a line break
        escapes = {ord(char): json.dumps(char)[1:-1] for char in set(line) if not char.isprintable()}
        line = line.translate(escapes)
    return line + "\n"


def to_json(value: Any) -> str:
    """Write a value that came from JSON, CSV or Parquet as JSON."""
    if isinstance(value, str):
        return _encode(value)
    if isinstance(value, Number):
        return value.spelling
    if type(value) is int:  # and no bool
        return str(value)
    if isinstance(value, float):
        return _float_to_json(value)
    if isinstance(value, dict | list | tuple):
        return _container_to_json(value)
    if isinstance(value, Decimal):
        return format(value, "f")
    return _encode(value if value is None or isinstance(value, int) else to_text(value))


def to_text(value: Any) -> str:
    """Write a value as the text of a cell: nothing for a null, bytes in Base64, and numbers and lists as in JSON."""
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, float) and not math.isfinite(value):
        return "" if math.isnan(value) else json.dumps(value)
    if isinstance(value, _WRITTEN_AS_IN_JSON):
        return to_json(value)
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _float_to_json(value: float) -> str:
    if math.isfinite(value):
        return repr(float(value))
    return "null" if math.isnan(value) else f'"{json.dumps(value)}"'


def _container_to_json(container: dict | list | tuple) -> str:
    try:
        return _encode(container)
    except (TypeError, ValueError):  # it holds a value that `json` cannot write
        if isinstance(container, dict):
            members = [f"{_encode(name)}: {to_json(value)}" for name, value in container.items()]
            return "{" + ", ".join(members) + "}"
        return "[" + ", ".join(map(to_json, container)) + "]"
