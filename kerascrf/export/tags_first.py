"""An ONNX file whose first bytes are a model of their own, which computes the tags alone.

ONNX Runtime runs every node whichever outputs are fetched, and the confidences are half the time of one sentence.
Protocol buffers that stand end to end parse as one, so the file is the lean model followed by all the rest. Any
reader sees one ordinary model. Ours also loads the first part, with no need of the `onnx` package to cut it out.
"""

import zlib
from collections.abc import Iterator

import onnx

from kerascrf.metadata import TAGS_FIRST


def serialise(model: onnx.ModelProto) -> bytes:
    graph = model.graph
    if len(graph.output) == 1 or graph.output[0].name != "tags":
        return model.SerializeToString()
    needed = {"tags"}
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(_inputs(node))
    lean = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, producer_name="kerascrf")
    rest = onnx.ModelProto(metadata_props=[entry for entry in model.metadata_props if entry.key != TAGS_FIRST])
    lean.graph.name = graph.name
    lean.graph.input.extend(graph.input)
    for node in graph.node:
        (lean if needed.intersection(node.output) else rest).graph.node.append(node)
    for field in ("initializer", "value_info", "output"):
        for value in getattr(graph, field):
            first = value.name == "tags" if field == "output" else value.name in needed
            getattr((lean if first else rest).graph, field).append(value)
    start = lean.SerializeToString()
    rest.metadata_props.add(key=TAGS_FIRST, value=f"{len(start)} {zlib.crc32(start)}")
    return start + rest.SerializeToString()


def _inputs(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _inputs(inner)
