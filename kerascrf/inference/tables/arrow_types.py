"""Choosing Arrow types for JSON's values, and JSON's values for Arrow's types, so that nothing is rounded.

Arrow's own inference sees one batch at a time, turns a large integer beside a fraction into a float, and refuses a
column of numbers and strings. Here, a column that no other type holds exactly is text.
"""

import math
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import pyarrow as pa

from kerascrf.inference.columns import entities_arrow_type
from kerascrf.inference.tables.rows import Spool
from kerascrf.inference.tables.values import Number, is_missing, to_text

RESULT_TYPES = {  # these hold even where nothing was found
    "entities": entities_arrow_type(),
    "intent": pa.struct({"label": pa.string(), "confidence": pa.float64()}),
}

_MAX_EXACT_INTEGER = 2**53  # in a float
_MAX_FLOAT_DIGITS = 17
_MAX_DEPTH = 16  # what nests deeper is stored as JSON
_MAX_FIELDS = 256  # so is an object with more keys, which are then data and not names

# A shape says what a column's values have been so far: one of these names, None for nothing but nulls, a list of the
# items' shape, or a dictionary of the fields' shapes.
Shape = Any
_SCALAR_TYPES = {
    None: pa.null(),
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "large integer": pa.int64(),
    "float": pa.float64(),
    "text": pa.string(),
}
_WIDER = {frozenset(("integer", "float")): "float", frozenset(("integer", "large integer")): "large integer"}


def record_batches(spool: Spool, known_types: Mapping[str, pa.DataType]) -> Iterator[pa.RecordBatch]:
    """Convert each block of a spool. A column whose type is not known gets one that suits all blocks."""
    shapes: dict[str, Shape] = dict.fromkeys(name for name in spool.columns if name not in known_types)
    for records in spool.blocks():
        for name, shape in shapes.items():
            if shape != "text":
                shapes[name] = reduce(_widened, _telling_values([record.get(name) for record in records]), shape)

    kinds = {name: _arrow_type(shapes[name]) if name in shapes else known_types[name] for name in spool.columns}
    headings = list(map(_valid_unicode, spool.columns))
    for records in spool.blocks():
        columns = [_to_array([record.get(name) for record in records], kind) for name, kind in kinds.items()]
        yield pa.RecordBatch.from_arrays(columns, headings)


def with_times_as_text(kind: pa.DataType) -> pa.DataType:
    """Replace dates, times and durations by strings, however deep they lie: Python's types hold no nanoseconds."""
    if pa.types.is_temporal(kind):
        return pa.string()
    fields = [kind.field(number) for number in range(kind.num_fields)]
    changed = [field.with_type(with_times_as_text(field.type)) for field in fields]
    if changed == fields:
        return kind
    if pa.types.is_struct(kind):
        return pa.struct(changed)
    return pa.map_(*changed[0].type) if pa.types.is_map(kind) else pa.large_list(changed[0])


def _telling_values(values: list[Any]) -> list[Any]:
    """Keep those of a column's values that decide its shape. Of integers, the extremes do."""
    return [min(values), max(values)] if set(map(type, values)) == {int} else values


def _widened(shape: Shape, value: Any, depth: int = 0) -> Shape:
    """Give the narrowest shape that holds this value too."""
    if shape == "text" or is_missing(value):
        return shape
    if depth == _MAX_DEPTH:
        return "text"
    if isinstance(value, list) and isinstance(shape, list | None):
        [item_shape] = shape or [None]
        for item in value:
            item_shape = _widened(item_shape, item, depth + 1)
        return [item_shape]
    if isinstance(value, dict) and isinstance(shape, dict | None):
        fields = shape or {}
        for name, item in value.items():
            fields[name] = _widened(fields.get(name), item, depth + 1)
        return fields if len(fields) <= _MAX_FIELDS else "text"
    if isinstance(shape, list | dict):
        return "text"
    own = _scalar_shape(value)
    return own if shape in (None, own) else _WIDER.get(frozenset((shape, own)), "text")


def _scalar_shape(value: Any) -> str:
    match value:
        case bool():
            return "boolean"
        case int() if abs(value) <= _MAX_EXACT_INTEGER:
            return "integer"
        case int() if -(2**63) <= value < 2**63:
            return "large integer"
        case Number(spelling) if _fits_a_float(spelling):
            return "float"
    return "text"


def _fits_a_float(spelling: str) -> bool:
    digits = spelling.lower().partition("e")[0].replace(".", "").strip("-0")
    rounded = float(spelling)
    overflows = math.isinf(rounded) and "Infinity" not in spelling
    underflows = bool(digits) and rounded == 0
    return len(digits) <= _MAX_FLOAT_DIGITS and not overflows and not underflows


def _arrow_type(shape: Shape) -> pa.DataType:
    if isinstance(shape, list):
        return pa.list_(_arrow_type(shape[0]))
    if isinstance(shape, dict):
        if not shape or any(name != _valid_unicode(name) for name in shape):  # Parquet has no such struct
            return pa.string()
        return pa.struct({name: _arrow_type(field) for name, field in shape.items()})
    return _SCALAR_TYPES[shape]


def _to_array(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Convert a column's values. Integers and ASCII strings, which most columns hold, go to Arrow as they are."""
    types = set(map(type, values))
    are_integers = types == {int} and not pa.types.is_string(kind)
    are_ascii = types == {str} and all(map(str.isascii, values))
    if are_integers or are_ascii:
        return pa.array(values, kind)
    return pa.array([_converted(value, kind) for value in values], kind)


def _converted(value: Any, kind: pa.DataType) -> Any:
    """Make a value one that Arrow takes for this type."""
    if is_missing(value):
        return None
    if pa.types.is_string(kind):
        return _valid_unicode(to_text(value))
    if isinstance(value, list):
        return [_converted(item, kind.value_type) for item in value]
    if isinstance(value, dict):
        return {field.name: _converted(value.get(field.name), field.type) for field in kind}
    return float(value.spelling) if isinstance(value, Number) else value


def _valid_unicode(text: str) -> str:
    """Write half of a surrogate pair, which JSON can hold and UTF-8 cannot, as its escape."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
