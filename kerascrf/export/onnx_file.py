"""A TensorFlow function as an ONNX model, through tf2onnx."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from tf2onnx import optimizer
from tf2onnx.onnx_opset.controlflow import Select

from kerascrf.crf.scan import Tensor
from kerascrf.export.native import MARKER, Markers
from kerascrf.export.tracing import Signature, trace

OPSET, IR_VERSION = 18, 8  # what ONNX Runtime has read since 1.14
TABLES, LARGE = ("embeddings", "table_"), 500_000  # how their names begin, and their values
OPTIMIZERS = {
    "constants": optimizer.ConstFoldOptimizer,
    "duplicates": optimizer.MergeDuplicatedNodesOptimizer,
    "identities": optimizer.IdentityOptimizer,
    "pairs": optimizer.BackToBackOptimizer,
}


def to_onnx(
    serve: Callable[..., dict[str, Tensor]],
    signature: Signature,
    metadata: Mapping[str, str],
    variables: Sequence[keras.Variable] = (),
) -> onnx.ModelProto:
    """The converter makes thirty copies of a constant, so large tables among `variables` pass through it as inputs."""
    tables = [x for x in variables if x.name.startswith(TABLES) and math.prod(x.shape) >= LARGE]
    own = len(signature)
    signature = [*signature, *(tf.TensorSpec(x.shape, x.dtype, f"kerascrf_table_{n}") for n, x in enumerate(tables))]

    def with_tables(*inputs: Tensor) -> dict[str, Tensor]:
        with keras.StatelessScope(list(zip(tables, inputs[own:], strict=True))) if tables else nullcontext():
            return serve(*inputs[:own])

    markers = Markers(lambda body: _convert(body.graph.as_graph_def(), body.inputs, body.outputs).make_graph(""))
    function = trace(with_tables, signature, native_loops=markers)
    inputs, outputs = function.inputs[: len(signature)], function.structured_outputs
    outputs = dict(zip(sorted(outputs), function.outputs, strict=True))
    names = {x.name: spec.name for x, spec in zip(inputs, signature, strict=True)}
    frozen = tf2onnx.tf_loader.from_function(function, list(names), [x.name for x in outputs.values()])
    names |= {x.name: name for name, x in outputs.items()}
    graph = _convert(frozen, inputs, [outputs[name] for name in function.structured_outputs], names).make_graph("")
    markers.resolve(graph)
    _open_slices(graph)
    for table, spec in zip(tables, signature[own:], strict=True):
        graph.input.remove(next(value for value in graph.input if value.name == spec.name))
        graph.initializer.append(onnx.numpy_helper.from_array(table.numpy(), spec.name))
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="kerascrf")
    onnx.helper.set_model_props(model, dict(metadata))
    onnx.checker.check_model(model, full_check=True)
    return model


def _convert(definition: Any, inputs: list[Tensor], outputs: list[Tensor], names: dict[str, str] | None = None) -> Any:
    with tf.Graph().as_default() as source:
        tf.import_graph_def(definition, name="")
        graph = tf2onnx.tfonnx.process_tf_graph(
            source,
            opset=OPSET,
            input_names=[x.name for x in inputs],
            output_names=[x.name for x in outputs],
            tensors_to_rename=names,
            custom_op_handlers={MARKER: (_leave_marker, []), "SelectV2": (_select, [])},
        )
    # Without catch_errors, which copies the graph and its weights before every pass.
    return optimizer.optimize_graph(graph, catch_errors=False, optimizers=OPTIMIZERS)


def _open_slices(graph: onnx.GraphProto) -> None:
    """tf2onnx writes an open end as a billion, from which OpenVINO infers wrong shapes. ONNX has the type's limit."""
    ends = {node.input[2] for node in graph.node if node.op_type == "Slice"}
    for tensor in (tensor for tensor in graph.initializer if tensor.name in ends):
        values = onnx.numpy_helper.to_array(tensor)
        limits = np.iinfo(values.dtype)
        values = np.where(values >= 10**9, limits.max, np.where(values <= -(10**9), limits.min, values))
        tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(limits.dtype), tensor.name))


def _leave_marker(graph: Any, node: Any, *_: Any) -> None:
    node.domain = "kerascrf"


def _select(graph: Any, node: Any, *_: Any) -> None:
    """tf2onnx selects by multiplying with 0 and 1, which turns a forbidden transition's infinity into NaN."""
    if graph.get_dtype(node.output[0]) == onnx.TensorProto.BOOL:
        Select.version_9(graph, node)
    else:
        node.type = "Where"
