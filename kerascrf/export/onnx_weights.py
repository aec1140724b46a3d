"""Putting weights into an ONNX model that takes them as inputs, so that it can be converted before they are known."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from kerascrf.inference.onnx_graph import subgraphs


def bind_weights(template: onnx.ModelProto, weights: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    """Copy a model, with some of its inputs as constants, and with all that follows from constants alone computed.

    Args:
        template: the model.
        weights: the values of those inputs, by name.
    """
    constant_names = {*weights, *(tensor.name for tensor in template.graph.initializer), ""}  # "" is an omitted input
    folded, kept = [], []
    for node in template.graph.node:
        if _names_read([node]) <= constant_names:
            folded.append(node)
            constant_names.update(node.output)
        else:
            kept.append(node)
    needed = _names_read(kept)
    results = [name for node in folded for name in node.output if name in needed]
    values = dict(weights) | _compute(template, folded, weights, results)

    model = onnx.ModelProto()
    model.CopyFrom(template)
    graph = model.graph
    del graph.node[:], graph.input[:], graph.initializer[:]
    graph.node.extend(kept)
    graph.input.extend(value for value in template.graph.input if value.name not in weights)
    graph.initializer.extend(tensor for tensor in template.graph.initializer if tensor.name in needed)
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in values.items() if name in needed)
    return model


def _names_read(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    """Name the tensors that some nodes read, with those that the nodes within their loops and branches do."""
    bodies = list(subgraphs(nodes))
    inner_nodes = [node for body in bodies for node in body.node]
    inner_outputs = {value.name for body in bodies for value in body.output}
    return {name for node in (*nodes, *inner_nodes) for name in node.input} | inner_outputs


def _compute(
    template: onnx.ModelProto,
    nodes: Sequence[onnx.NodeProto],
    weights: Mapping[str, np.ndarray],
    names: Collection[str],
) -> dict[str, np.ndarray]:
    """Run those `nodes` of a model that need only its constants and `weights`, and give the tensors `names`."""
    if not names:
        return {}
    read = _names_read(nodes)
    inputs = [value for value in template.graph.input if value.name in read]
    outputs = list(map(helper.make_empty_tensor_value_info, names))
    constants = [tensor for tensor in template.graph.initializer if tensor.name in read]
    graph = helper.make_graph(nodes, "constants", inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=template.opset_import, ir_version=template.ir_version)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    found = session.run(list(names), {value.name: weights[value.name] for value in inputs})
    return dict(zip(names, found, strict=True))
