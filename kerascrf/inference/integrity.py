"""Checksums that tell a damaged ONNX file from one that another tool has edited or saved again.

Damage changes bytes where they stand, whereas a tool's edit nearly always changes a size. So each of the two checksums
is stored with a layout, and applies only while that layout is unchanged:

| Checksum | Covers | Layout |
| --- | --- | --- |
| `weights` | the values of the weights | their names, types and shapes |
| `model` | the nodes, the weights, the inputs and outputs | the size of the file without its metadata |

Neither depends on the order of nodes or weights. The metadata is not covered, so that it may be edited.
"""

import json
import zlib
from collections.abc import Iterable

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from kerascrf.inference.metadata import CHECKSUMS, STAGES
from kerascrf.inference.onnx_graph import ModelProto, Proto, metadata_strings, subgraphs

GRAPH_FIELD = ModelProto.DESCRIPTOR.fields_by_name["graph"].number


def checksums(model: Proto, file_size: int) -> dict[str, dict[str, int]]:
    """Compute a model's checksums.

    Args:
        model: the file, parsed as `onnx_graph.ModelProto`.
        file_size: the size of the file in bytes.

    Returns:
        For `weights` and for `model`, the `layout` under which the checksum applies, and its `crc32`.
    """
    graph = model.graph
    layouts, weights = [], []
    for each_graph in [graph, *subgraphs(graph.node)]:
        for tensor in each_graph.initializer:
            values = tensor.raw_data
            layout = json.dumps([tensor.name, tensor.data_type, list(tensor.dims), len(values)]).encode()
            layouts.append(layout)
            weights.append(b"%s %d" % (layout, zlib.crc32(values)))

    header = ModelProto(ir_version=model.ir_version, producer_name=model.producer_name, opset_import=model.opset_import)
    messages = [header, *graph.node, *graph.input, *graph.output, *graph.value_info]
    structure = [message.SerializeToString() for message in messages]
    metadata_size = ModelProto(metadata_props=model.metadata_props).ByteSize()
    return {
        "weights": {"layout": _unordered_crc32(layouts), "crc32": _unordered_crc32(weights)},
        "model": {"layout": file_size - metadata_size, "crc32": _unordered_crc32(structure + weights)},
    }


def is_damaged(model: Proto, content: bytes) -> bool:
    """Tell whether a checksum that applies to a file fails.

    Args:
        model: the file, parsed as `onnx_graph.ModelProto`.
        content: the bytes of the file.
    """
    metadata = metadata_strings(model)
    if CHECKSUMS not in metadata:
        return _is_damaged_in_parts(content, metadata.get(STAGES))
    stored = json.loads(metadata[CHECKSUMS])
    for name, found in checksums(model, len(content)).items():
        if found["layout"] == stored[name]["layout"] and found["crc32"] != stored[name]["crc32"]:
            return True
    return False


def _is_damaged_in_parts(content: bytes, index: str | None) -> bool:
    """Check a file of the first release, which wrote the graph in parts, with a checksum of its bytes in an index.

    A tool that saves such a file again joins the parts, and the checksum then no longer applies.
    """
    if index is not None:
        stored = json.loads(index)
        if zlib.crc32(memoryview(content)[: stored["size"]]) == stored["crc32"]:
            return False
    fields = UnknownFieldSet(Empty.FromString(content))  # with no schema, the parser does not join them
    graph_parts = sum(field.field_number == GRAPH_FIELD for field in fields)
    return graph_parts > 1


def _unordered_crc32(parts: Iterable[bytes]) -> int:
    return zlib.crc32(b"".join(sorted(parts)))
