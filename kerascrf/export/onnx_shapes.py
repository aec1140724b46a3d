"""Removing the casts around the shapes of a converted graph.

TensorFlow computes shapes in int32 and ONNX in int64, so tf2onnx casts each shape that it reads, and casts it back for
each use. Those casts are a tenth of a tagger's operators, whose fixed cost is most of the time of one sentence.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from kerascrf.inference.onnx_graph import names_read

# These only move the values of their first input, or for `Concat` of all inputs, so they work alike on either type.
MOVING_OPERATORS = ("Concat", "Gather", "Slice", "Squeeze", "Unsqueeze")
SHAPE_OPERATORS = ("Shape", "Size")


def keep_shapes_int64(graph: onnx.GraphProto) -> None:
    """Compute in int64 each shape that is only cast, taken apart, put together and cast back."""
    widener = _Widener(graph)
    for node in graph.node:
        widener.add(node)
    del graph.node[:]
    graph.node.extend(widener.nodes)
    graph.initializer.extend(widener.constants.values())
    _remove_unused(graph)


class _Widener:
    """Copies nodes in order, and gives each int32 part of a shape an int64 twin, which replaces its casts to int64."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, TensorProto] = {}  # the twins of int32 initializers
        self._narrow = {tensor.name: tensor for tensor in graph.initializer if tensor.data_type == TensorProto.INT32}
        self._shapes = {node.output[0] for node in graph.node if node.op_type in SHAPE_OPERATORS}
        self._twins: dict[str, str] = {}
        self._replacements: dict[str, str] = {}

    def add(self, original: onnx.NodeProto) -> None:
        """Append the next node, and any twin of it. Nodes that lose their use stay, for `_remove_unused`."""
        node = _with_inputs(original, [self._replacements.get(name, name) for name in original.input])
        self.nodes.append(node)
        if node.op_type == "Cast":
            source, target_type = node.input[0], helper.get_node_attr_value(node, "to")
            if source in self._shapes and target_type == TensorProto.INT32:
                self._twins[node.output[0]] = source
            elif source in self._twins and target_type == TensorProto.INT64:
                self._replacements[node.output[0]] = self._twins[source]
        elif node.op_type in MOVING_OPERATORS:
            moved = node.input[:] if node.op_type == "Concat" else node.input[:1]
            computed = [name for name in moved if name not in self._narrow]
            if computed and all(name in self._twins for name in computed):
                twin = _with_inputs(node, [*map(self._twin_of, moved), *node.input[len(moved) :]])
                twin.name = twin.output[0] = self._twins[node.output[0]] = f"{node.output[0]}/int64"
                self.nodes.append(twin)

    def _twin_of(self, name: str) -> str:
        if name in self._twins:
            return self._twins[name]
        values = numpy_helper.to_array(self._narrow[name]).astype(np.int64)
        self.constants[name] = numpy_helper.from_array(values, f"{name}/int64")
        return self.constants[name].name


def _with_inputs(node: onnx.NodeProto, inputs: list[str]) -> onnx.NodeProto:
    """Copy a node, and let the copy read other tensors."""
    copy = onnx.NodeProto()
    copy.CopyFrom(node)
    copy.input[:] = inputs
    return copy


def _remove_unused(graph: onnx.GraphProto) -> None:
    """Remove the nodes and initializers on which no output depends."""
    needed = {value.name for value in graph.output}
    for position, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            del graph.node[position]
        else:
            needed |= names_read(node)
    for position, tensor in reversed(list(enumerate(graph.initializer))):
        if tensor.name not in needed:
            del graph.initializer[position]
