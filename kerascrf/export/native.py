"""Loops as ONNX's own `LSTM`, `GRU`, `RNN` and `Scan`, which tf2onnx would write as much slower `Loop`s.

While a model is traced, each loop leaves one marker op in the graph, which never runs. tf2onnx carries the markers
over, and `Markers.resolve` turns each into the operator that it stands for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import tensorflow as tf

from kerascrf.crf.scan import Step, Tensor, Tensors
from kerascrf.export.subgraphs import subgraphs
from kerascrf.layers.cells import Cell

MARKER = "PyFuncStateless"  # any inputs, any outputs, and a string to know it by
ONNX_GATE_ORDER = {"LSTM": (0, 3, 1, 2), "GRU": (0, 1, 2), "RNN": (0,)}
SHUT = {"LSTM": -0.25, "GRU": 0.25}  # like other weights, or it would spoil their 8-bit scale; the input is large


@dataclass(frozen=True)
class Operator:
    name: str
    attributes: dict[str, Any]
    captured: int = 0  # how many of the marker's last inputs a body reads from the graph around it


class Markers:
    def __init__(self, convert_body: Callable[[Any], onnx.GraphProto]) -> None:
        self.convert_body = convert_body
        self.operators: list[Operator] = []

    def recurrence(self, cell: Cell, x: Tensor, mask: Tensor, weights: Sequence[Tensors]) -> Tensor:
        """For `NativeLoops.recurrence`."""
        order, units = ONNX_GATE_ORDER[cell.name], weights[0][1].shape[0]

        def gates(weight: Tensor) -> Tensor:
            parts = tf.split(weight, len(order), axis=-1)
            return tf.concat([parts[gate] for gate in order], axis=-1)

        kernel, recurrent, bias = (gates(tf.stack(both)) for both in zip(*weights, strict=True))
        bias = tf.reshape(bias, [len(weights), -1]) if bias.shape.rank == 3 else tf.concat([bias, 0 * bias], 1)
        lengths = tf.maximum(tf.reduce_sum(tf.cast(mask, tf.int32), 1), 1)
        real = tf.expand_dims(tf.cast(mask, x.dtype), 2)
        if len(weights) == 2 and cell.name in SHUT:
            # Some runtimes ignore `lengths`. One more input shuts the first gate on padding, so the state stays 0.
            gate = np.where(np.arange(kernel.shape[2]) < units, SHUT[cell.name], 0).astype(np.float32)
            kernel = tf.concat([kernel, np.tile(gate, (2, 1, 1))], 1)
            x = tf.concat([x, 1e4 - 1e4 * real], 2)
        kernel, recurrent = (tf.transpose(matrix, [0, 2, 1]) for matrix in (kernel, recurrent))
        attributes = {"hidden_size": units, "direction": "bidirectional" if len(weights) == 2 else "forward"}
        operator = Operator(cell.name, attributes | ({"linear_before_reset": 1} if cell.name == "GRU" else {}))
        inputs = [tf.transpose(x, [1, 0, 2]), kernel, recurrent, bias, lengths]
        [hidden] = self._mark(operator, inputs, [tf.TensorSpec([None, len(weights), None, units], x.dtype)])
        # ONNX's 0 keeps an axis as it is. To read the shape of `x` would tie this stage to the one before.
        inputs = [tf.transpose(hidden, [2, 0, 1, 3]), tf.constant([0, 0, width := len(weights) * units], tf.int64)]
        [hidden] = self._mark(Operator("Reshape", {}), inputs, [tf.TensorSpec([*x.shape[:2], width], x.dtype)])
        return hidden * real  # ONNX Runtime's `Where` is slow

    def scan(
        self, step: Step, state: Tensors, inputs: Tensors, like: Tensors, reverse: bool
    ) -> tuple[Tensors, Tensors]:
        """For `NativeLoops.scan`."""
        if reverse:  # `Scan` can run backwards itself, but not in every runtime
            state, outputs = self.scan(step, state, [x[::-1] for x in inputs], like, reverse=False)
            return state, [x[::-1] for x in outputs]
        count = len(state)
        specs = [tf.TensorSpec(x.shape, x.dtype) for x in state] + [tf.TensorSpec(x.shape[1:], x.dtype) for x in inputs]
        flat = tf.function(lambda *xs: tf.nest.flatten(step(xs[:count], xs[count:])), autograph=False)
        body = flat.get_concrete_function(*specs)
        attributes = {"body": self.convert_body(body), "num_scan_inputs": len(inputs)}
        shapes = specs[:count] + [tf.TensorSpec([None, *x.shape], x.dtype) for x in like]
        captured = body.captured_inputs
        results = self._mark(Operator("Scan", attributes, len(captured)), [*state, *inputs, *captured], shapes)
        return results[:count], results[count:]

    def resolve(self, graph: onnx.GraphProto) -> None:
        graphs = [graph, *subgraphs(graph.node)]
        for node in (node for each in graphs for node in each.node if node.op_type == MARKER):
            operator = self.operators[int(onnx.helper.get_node_attr_value(node, "token"))]
            attributes, own = dict(operator.attributes), len(node.input) - operator.captured
            if "body" in attributes:
                attributes["body"] = _nest(attributes["body"], f"{node.name}/", node.input[own:])
            node.CopyFrom(onnx.helper.make_node(operator.name, node.input[:own], node.output, node.name, **attributes))

    def _mark(self, operator: Operator, inputs: Tensors, outputs: Sequence[tf.TensorSpec]) -> list[Tensor]:
        self.operators.append(operator)
        token, dtypes = str(len(self.operators) - 1), [spec.dtype for spec in outputs]
        results = tf.raw_ops.PyFuncStateless(input=inputs, token=token, Tout=dtypes)
        return [tf.ensure_shape(x, spec.shape) for x, spec in zip(results, outputs, strict=True)]


def _nest(body: onnx.GraphProto, prefix: str, captured: Sequence[str]) -> onnx.GraphProto:
    """A copy of `body` with names of its own, which reads its last inputs from the graph around it."""
    body = onnx.compose.add_prefix_graph(body, prefix)
    own = len(body.input) - len(captured)
    outer = {inner.name: name for inner, name in zip(body.input[own:], captured, strict=True)}
    del body.input[own:]
    for node in body.node:
        node.input[:] = [outer.get(name, name) for name in node.input]
    return body
