"""A tagger's ONNX file, laid out so that each of three stages can be loaded as a model of its own.

ONNX Runtime runs every node whichever outputs are fetched. With stages, `tag` skips the confidences, which are half
the time of one sentence, and the features of a word are worked out once however often it comes.

Protocol buffers that stand end to end parse as one. So the nodes and weights are written in parts, by the stages that
need them, and the last bytes say which parts make each stage. Any reader sees one ordinary model, and ours needs no
`onnx` package to cut it up.
"""

import json
import zlib
from itertools import accumulate, groupby, pairwise
from typing import Any

import onnx

from kerascrf.export.native import ONNX_GATE_ORDER
from kerascrf.export.subgraphs import subgraphs
from kerascrf.inference.integrity import weight_checksums
from kerascrf.inference.metadata import NEIGHBOURS, STAGES


def serialise(model: onnx.ModelProto) -> bytes:
    graph, metadata = model.graph, [entry for entry in model.metadata_props if entry.key != STAGES]
    if all(entry.key != NEIGHBOURS for entry in metadata):  # a user's own model
        return model.SerializeToString()
    ends = _ends(graph)
    needs = {stage: _needed(graph, end) for stage, end in ends.items()}

    def users(item: onnx.NodeProto | onnx.TensorProto) -> list[str]:
        names = item.output if isinstance(item, onnx.NodeProto) else [item.name]
        return [stage for stage, needed in needs.items() if not needed.isdisjoint(names)]

    about = {"ir_version": model.ir_version, "opset_import": model.opset_import, "producer_name": model.producer_name}
    parts = [(list(ends), onnx.ModelProto(**about, metadata_props=metadata).SerializeToString())]
    parts += [(stages, _part(node=nodes)) for stages, nodes in groupby(graph.node, users)]
    parts += [(stages, _part(initializer=x)) for stages, x in groupby(sorted(graph.initializer, key=users), users)]
    parts += [([], _part(name=graph.name, input=graph.input, output=graph.output, value_info=graph.value_info))]
    content = b"".join(part for _, part in parts)
    spans = list(pairwise(accumulate((len(part) for _, part in parts), initial=0)))
    index = {"crc32": zlib.crc32(content), "size": len(content), "weights": weight_checksums(content)} | {
        stage: {
            "parts": [span for span, (stages, _) in zip(spans, parts, strict=True) if stage in stages],
            "ends": _part(name=stage, input=end.input, output=end.output).hex(),
        }
        for stage, end in ends.items()
    }
    return content + onnx.ModelProto(metadata_props=[{"key": STAGES, "value": json.dumps(index)}]).SerializeToString()


def _part(**fields: Any) -> bytes:
    """A model that holds only these fields of its graph."""
    return onnx.ModelProto(graph=fields).SerializeToString()


def _ends(graph: onnx.GraphProto) -> dict[str, onnx.GraphProto]:
    """The inputs and outputs of each stage. Between them pass the first recurrent layer's input and its mask."""
    makers = {name: node for node in graph.node for name in node.output}

    def back_to(kind: str, name: str) -> onnx.NodeProto:
        return node if (node := makers[name]).op_type == kind else back_to(kind, node.input[0])

    first, value = next(x for x in graph.node if x.op_type in ONNX_GATE_ORDER), onnx.helper.make_tensor_value_info
    features = value(first.input[0], onnx.TensorProto.FLOAT, [None] * 3)
    mask = value(back_to("Less", first.input[4]).output[0], onnx.TensorProto.BOOL, [None] * 2)
    # The last slice only serves inputs with an empty axis.
    outputs = [onnx.ValueInfoProto(name=back_to("Slice", x.name).input[0], type=x.type) for x in graph.output]
    return {
        "features": onnx.GraphProto(input=graph.input, output=[features, mask]),
        "tags": onnx.GraphProto(input=[features, mask], output=outputs[:1]),
        "all": onnx.GraphProto(input=[features, mask], output=outputs),
    }


def _needed(graph: onnx.GraphProto, ends: onnx.GraphProto) -> set[str]:
    """The values that lead to the outputs of `ends`, short of its inputs."""
    needed, given = {x.name for x in ends.output}, {x.name for x in ends.input}
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            readers = [node, *(inner for body in subgraphs([node]) for inner in body.node)]
            needed |= {name for reader in readers for name in reader.input if name} - given
    return needed
