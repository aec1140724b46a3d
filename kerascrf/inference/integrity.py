"""Telling a damaged ONNX file from one that another tool has saved again, without the `onnx` package.

A file as we wrote it holds a checksum of all its bytes. A tool that saves it again moves those bytes, so the file also
holds a checksum of the weights alone, which applies while their names, types and shapes stay as they were.
"""

import json
import zlib
from collections.abc import Iterator
from typing import Any

from kerascrf.inference.metadata import STAGES

# Field numbers of onnx.proto.
MODEL_GRAPH, MODEL_METADATA = 7, 14
ENTRY_KEY, ENTRY_VALUE = 1, 2
GRAPH_NODE, GRAPH_INITIALIZER = 1, 5
NODE_ATTRIBUTE, ATTRIBUTE_GRAPH = 5, 6
TENSOR_DIMS, TENSOR_TYPE, TENSOR_NAME, TENSOR_RAW_DATA = 1, 2, 8, 9
# Wire types of protocol buffers, and the bytes that those of a fixed size take.
VARINT, LENGTH_DELIMITED = 0, 2
FIXED_SIZES = {1: 8, 5: 4}
MAX_VARINT_BYTES = 10


def verified_index(content: bytes) -> dict[str, Any] | None:
    """Check a model file, and return the index of its stages, or None if another tool has saved it again.

    Raises:
        ValueError: the file is damaged.
    """
    model = memoryview(content)
    entries = [dict(_fields(entry)) for entry in _values(model, MODEL_METADATA)]
    indexes = [entry.get(ENTRY_VALUE, b"") for entry in entries if entry.get(ENTRY_KEY) == STAGES.encode()]
    # We write the graph in parts, and whatever parses the file joins them into one.
    as_written = len(_values(model, MODEL_GRAPH)) > 1
    if not indexes:
        if as_written:
            raise ValueError("the index is missing")
        return None
    index: dict[str, Any] = json.loads(bytes(indexes[-1]))
    if as_written:
        if zlib.crc32(model[: index["size"]]) != index["crc32"]:
            raise ValueError("the checksum of the bytes fails")
        return index if content.endswith(indexes[-1]) else None  # the stages would lack what a tool has appended
    if "weights" in index:
        found = weight_checksums(content)
        if found["layout"] == index["weights"]["layout"] and found["values"] != index["weights"]["values"]:
            raise ValueError("the checksum of the weights fails")
    return None


def weight_checksums(content: bytes) -> dict[str, int]:
    """Compute CRC-32s of a model's weights, in whichever order the file has them.

    `layout` covers their names, types, shapes and sizes as raw bytes, and `values` covers those bytes.
    """
    weights = []
    for graph in _values(memoryview(content), MODEL_GRAPH):
        for tensor in _initializers(graph):
            fields = dict(_fields(tensor))
            name, values = bytes(fields.get(TENSOR_NAME, b"")), fields.get(TENSOR_RAW_DATA, b"")
            layout = (name, bytes(fields.get(TENSOR_TYPE, b"")), _shape(tensor), len(values))
            weights.append((layout, zlib.crc32(values)))
    weights.sort()
    return {
        "layout": zlib.crc32(repr([layout for layout, _ in weights]).encode()),
        "values": zlib.crc32(repr([checksum for _, checksum in weights]).encode()),
    }


def _initializers(graph: memoryview) -> Iterator[memoryview]:
    """Yield the weights of a graph, and of the loops and branches in it."""
    yield from _values(graph, GRAPH_INITIALIZER)
    for node in _values(graph, GRAPH_NODE):
        for attribute in _values(node, NODE_ATTRIBUTE):
            for body in _values(attribute, ATTRIBUTE_GRAPH):
                yield from _initializers(body)


def _shape(tensor: memoryview) -> bytes:
    """Join a tensor's sizes as varints, which reads the same whether or not the writer has packed them."""
    return b"".join(_values(tensor, TENSOR_DIMS))


def _values(message: memoryview, number: int) -> list[memoryview]:
    return [value for field, value in _fields(message) if field == number]


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Yield the number and the bytes of each field of a protocol buffer, without copying them."""
    end = 0
    while end < len(message):
        header, start = _varint(message, end)
        number, wire_type = divmod(header, 8)
        if wire_type == VARINT:
            _, end = _varint(message, start)
        elif wire_type == LENGTH_DELIMITED:
            size, start = _varint(message, start)
            end = start + size
        elif wire_type in FIXED_SIZES:
            end = start + FIXED_SIZES[wire_type]
        else:
            raise ValueError("a field has no known type")
        if not number or end > len(message):
            raise ValueError("a field has no number, or is cut off")
        yield number, message[start:end]


def _varint(message: memoryview, start: int) -> tuple[int, int]:
    """Read the integer at `start`, and return it with the place after it."""
    value = 0
    for offset, byte in enumerate(message[start : start + MAX_VARINT_BYTES]):
        value |= (byte & 0x7F) << (7 * offset)
        if byte < 0x80:
            return value, start + offset + 1
    raise ValueError("an integer is cut off")
