"""Converting a TensorFlow function to an ONNX model through tf2onnx, and serialising it with its checksums."""

import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from tf2onnx import optimizer
from tf2onnx.onnx_opset.controlflow import Select
from tf2onnx.onnx_opset.logical import GreaterLess

from kerascrf.crf.mode import current_mode, use_mode
from kerascrf.crf.scan import Tensor
from kerascrf.export.onnx_loops import MARKER, Markers
from kerascrf.export.onnx_shapes import keep_shapes_int64
from kerascrf.export.tracing import Signature, trace
from kerascrf.inference import cuts, onnx_graph
from kerascrf.inference.integrity import checksums
from kerascrf.inference.metadata import CHECKSUMS, STAGES

OPSET, IR_VERSION = 18, 8  # what ONNX Runtime has read since 1.14
TABLE_PREFIXES = ("embeddings", "table_")  # of the names of variables that are lookup tables
LARGE_TABLE_VALUES = 500_000
TF2ONNX_OPEN_END = 10**9  # how tf2onnx writes the end of `x[1:]`
SLICE_ENDS_INDEX = 2  # among the inputs of a `Slice`
OPTIMIZERS = {
    "constants": optimizer.ConstFoldOptimizer,
    "duplicates": optimizer.MergeDuplicatedNodesOptimizer,
    "identities": optimizer.IdentityOptimizer,
    "pairs": optimizer.BackToBackOptimizer,
}

Serve = Callable[..., dict[str, Tensor]]  # from a model's inputs to its outputs, by name


def to_onnx(
    serve: Serve,
    signature: Signature,
    metadata: Mapping[str, str],
    variables: Sequence[keras.Variable] = (),
    with_cuts: bool = False,
) -> onnx.ModelProto:
    """Convert a function to an ONNX model that passes `onnx.checker`.

    Args:
        serve: the function.
        signature: the names, shapes and dtypes of its inputs.
        metadata: the model's `metadata_props`.
        variables: those that `serve` reads.
        with_cuts: name the tensors at which `inference.session` cuts a tagger, and list them in `value_info`. They
            are the first recurrent layer's input and mask, and those that layers pass to `name_tensor`.
    """
    # The converter makes thirty copies of a constant, so large tables pass through it as inputs.
    tables = [variable for variable in variables if _is_large_table(variable)]
    table_specs = [tf.TensorSpec(table.shape, table.dtype, f"kerascrf_table_{n}") for n, table in enumerate(tables)]
    markers = _RecordingMarkers(_convert_body)

    def traced(*inputs: Tensor) -> dict[str, Tensor]:
        table_inputs = list(zip(tables, inputs[len(signature) :], strict=True))
        naming = use_mode(replace(current_mode(), named_tensors=markers.named_tensors))
        with naming, keras.StatelessScope(table_inputs) if tables else nullcontext():
            outputs = serve(*inputs[: len(signature)])
        return (outputs | markers.named_tensors) if with_cuts else outputs

    full_signature = [*signature, *table_specs]
    graph = _convert_function(trace(traced, full_signature, native_loops=markers), full_signature)
    markers.resolve(graph)
    _widen_open_slices(graph)
    keep_shapes_int64(graph)
    if with_cuts:
        _sum_groups_serially(graph)
    for table, spec in zip(tables, table_specs, strict=True):
        graph.input.remove(next(value for value in graph.input if value.name == spec.name))
        graph.initializer.append(onnx.numpy_helper.from_array(table.numpy(), spec.name))
    if with_cuts:
        _make_inner(graph, cuts.ALL)

    opsets = [onnx.helper.make_opsetid("", OPSET)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="kerascrf")
    onnx.helper.set_model_props(model, dict(metadata))
    onnx.checker.check_model(model, full_check=True)
    return model


def serialise(model: onnx.ModelProto) -> bytes:
    """Serialise a model. A tagger first gets fresh checksums in its metadata, which loading it checks."""
    content = model.SerializeToString()
    metadata = onnx_graph.metadata_strings(model)
    if "labels" not in metadata:  # a user's own model
        return content
    current = checksums(onnx_graph.ModelProto.FromString(content), len(content))
    metadata[CHECKSUMS] = json.dumps(current)
    metadata.pop(STAGES, None)  # the first release's index of bytes, which rewriting makes stale
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()


class _RecordingMarkers(Markers):
    """Markers that also keep the input and the mask of the first recurrent layer, under the names of their cuts."""

    def __init__(self, convert_body: Callable[[Any], onnx.GraphProto]) -> None:
        super().__init__(convert_body)
        self.named_tensors: dict[str, Tensor] = {}

    def recurrence(self, cell: Any, x: Tensor, mask: Tensor, weights: Sequence[Any]) -> Tensor:
        self.named_tensors.setdefault(cuts.FEATURES, x)
        self.named_tensors.setdefault(cuts.MASK, mask)
        return super().recurrence(cell, x, mask, weights)


def _is_large_table(variable: keras.Variable) -> bool:
    return variable.name.startswith(TABLE_PREFIXES) and math.prod(variable.shape) >= LARGE_TABLE_VALUES


def _convert_function(function: Any, signature: Signature) -> onnx.GraphProto:
    """Freeze a concrete function's variables and convert it, keeping the names of its inputs and outputs."""
    inputs = function.inputs[: len(signature)]  # the rest are captured variables
    input_names = {tensor.name: spec.name for tensor, spec in zip(inputs, signature, strict=True)}
    output_of = dict(zip(sorted(function.structured_outputs), function.outputs, strict=True))  # flattened by key
    output_names = {tensor.name: name for name, tensor in output_of.items()}
    if function.captured_inputs:
        frozen = tf2onnx.tf_loader.from_function(function, list(input_names), list(output_names))
    else:  # there is nothing to freeze, and trying would copy the graph three times
        with tf.Graph().as_default():
            graph_def = function.graph.as_graph_def(add_shapes=True)
            frozen = tf2onnx.tf_loader.tf_optimize(list(input_names), list(output_names), graph_def)
    outputs = [output_of[name] for name in function.structured_outputs]
    return _convert(frozen, inputs, outputs, input_names | output_names)


def _convert_body(body: Any) -> onnx.GraphProto:
    """Convert the concrete function that is the body of a loop."""
    return _convert(body.graph.as_graph_def(), body.inputs, body.outputs)


def _convert(
    graph_def: Any, inputs: list[Tensor], outputs: list[Tensor], new_names: dict[str, str] | None = None
) -> onnx.GraphProto:
    handlers = {MARKER: _keep_marker, "SelectV2": _convert_select, "Less": _convert_order, "Greater": _convert_order}
    with tf.Graph().as_default() as source:
        tf.import_graph_def(graph_def, name="")
        graph = tf2onnx.tfonnx.process_tf_graph(
            source,
            opset=OPSET,
            input_names=[tensor.name for tensor in inputs],
            output_names=[tensor.name for tensor in outputs],
            tensors_to_rename=new_names,
            custom_op_handlers={name: (handler, []) for name, handler in handlers.items()},
        )
    # Without catch_errors, which copies the graph and its weights before every pass.
    return optimizer.optimize_graph(graph, catch_errors=False, optimizers=OPTIMIZERS).make_graph("")


def _make_inner(graph: onnx.GraphProto, names: Collection[str]) -> None:
    """Turn outputs of the graph into inner tensors, whose names and types stay in `value_info`."""
    for value in [value for value in graph.output if value.name in names]:
        graph.value_info.append(value)
        graph.output.remove(value)


def _widen_open_slices(graph: onnx.GraphProto) -> None:
    """Write the open end of each slice as its type's limit. From tf2onnx's billion, OpenVINO infers wrong shapes."""
    names = {node.input[SLICE_ENDS_INDEX] for node in graph.node if node.op_type == "Slice"}
    for tensor in graph.initializer:
        if tensor.name in names:
            ends = onnx.numpy_helper.to_array(tensor)
            limits = np.iinfo(ends.dtype)
            ends = np.where(ends >= TF2ONNX_OPEN_END, limits.max, ends)
            ends = np.where(ends <= -TF2ONNX_OPEN_END, limits.min, ends)
            tensor.CopyFrom(onnx.numpy_helper.from_array(ends.astype(limits.dtype), tensor.name))


def _sum_groups_serially(graph: onnx.GraphProto) -> None:
    """Write a tagger's sums by group as `ScatterElements`. ONNX Runtime's `ScatterND` loses terms among its threads.

    Each has `indices` [terms, 1] into the first axis of a matrix.
    """
    for position, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "ScatterND" and any(attribute.s == b"add" for attribute in node.attribute):
            _, indices, terms = node.input
            shape, expanded = f"{node.name}/shape", f"{node.name}/indices"
            node.op_type, node.input[1] = "ScatterElements", expanded
            graph.node.insert(position, onnx.helper.make_node("Expand", [indices, shape], [expanded], expanded))
            graph.node.insert(position, onnx.helper.make_node("Shape", [terms], [shape], shape))


def _keep_marker(graph: Any, node: Any, *_: Any) -> None:
    """Leave a marker in the converted graph, for `Markers.resolve`."""
    node.domain = "kerascrf"


def _convert_select(graph: Any, node: Any, *_: Any) -> None:
    """Convert a select to `Where`. tf2onnx multiplies by 0 and 1, which turns a forbidden transition's -inf to NaN."""
    if graph.get_dtype(node.output[0]) == onnx.TensorProto.BOOL:
        Select.version_9(graph, node)
    else:
        node.type = "Where"


def _convert_order(graph: Any, node: Any, *_: Any) -> None:
    """Convert `Less` or `Greater`. tf2onnx casts all integers to floats first, as old versions of ONNX needed."""
    if graph.get_dtype(node.input[0]) not in (onnx.TensorProto.INT32, onnx.TensorProto.INT64):
        GreaterLess.version_7(graph, node)
