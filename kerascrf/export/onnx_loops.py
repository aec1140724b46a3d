"""Writing loops as ONNX's own `LSTM`, `GRU`, `RNN` and `Scan`, which tf2onnx would write as much slower `Loop`s.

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
from kerascrf.inference.onnx_graph import subgraphs
from kerascrf.layers.lstm_backprop import Cell

MARKER = "PyFuncStateless"  # an op that takes any inputs, gives any outputs, and has a string to identify it by
# For each of ONNX's gates, its index among Keras' gates.
ONNX_GATE_ORDER = {"LSTM": (0, 3, 1, 2), "GRU": (0, 1, 2), "RNN": (0,)}
# Their product saturates the first gate on padding: it closes an LSTM's input gate, and makes a GRU's update gate keep
# the state. The weight is no larger than the others, or it would spoil their 8-bit scale.
PADDING_WEIGHT = {"LSTM": -0.25, "GRU": 0.25}
PADDING_INPUT = 1e4


@dataclass(frozen=True)
class Operator:
    """The ONNX operator that a marker stands for."""

    name: str
    attributes: dict[str, Any]
    captured: int = 0  # how many of the marker's last inputs a body reads from the graph around it


class Markers:
    """Puts a marker in place of each loop while a model is traced, and an ONNX operator in its place afterwards.

    It is the `native_loops` of the mode in which the model is traced.

    Args:
        convert_body: converts one step of a loop, a concrete function, to an ONNX graph.
    """

    def __init__(self, convert_body: Callable[[Any], onnx.GraphProto]) -> None:
        self.convert_body = convert_body
        self.operators: list[Operator] = []

    def recurrence(self, cell: Cell, x: Tensor, mask: Tensor, weights: Sequence[Tensors]) -> Tensor:
        """Mark an `LSTM`, `GRU` or `RNN` operator.

        Args:
            cell: the kind of recurrent layer.
            x: [batch, tokens, features].
            mask: bool [batch, tokens], right-padded.
            weights: the kernel, recurrent kernel and bias of the forward direction, and of any backward one.

        Returns:
            The hidden states, [batch, tokens, directions * units], with 0 where masked.
        """
        directions, units = len(weights), weights[0][1].shape[0]
        kernel, recurrent_kernel, bias = (_in_onnx_order(cell, tf.stack(pair)) for pair in zip(*weights, strict=True))
        # ONNX takes the input's bias and the hidden state's end to end. In Keras only a GRU has the second.
        has_two_biases = bias.shape.rank == 3
        bias = tf.reshape(bias, [directions, -1]) if has_two_biases else tf.concat([bias, 0 * bias], 1)
        lengths = tf.maximum(tf.reduce_sum(tf.cast(mask, tf.int32), 1), 1)
        real = tf.expand_dims(tf.cast(mask, x.dtype), 2)
        if directions == 2 and cell.name in PADDING_WEIGHT:
            # Some runtimes ignore `lengths`. One more feature, which flags padding, keeps the state at 0 there.
            is_first_gate = np.arange(kernel.shape[2]) < units
            padding_weights = np.where(is_first_gate, PADDING_WEIGHT[cell.name], 0).astype(np.float32)
            kernel = tf.concat([kernel, np.tile(padding_weights, (directions, 1, 1))], 1)
            x = tf.concat([x, PADDING_INPUT - PADDING_INPUT * real], 2)

        attributes = {"hidden_size": units, "direction": "bidirectional" if directions == 2 else "forward"}
        if cell.name == "GRU":
            attributes["linear_before_reset"] = 1  # Keras' `reset_after`
        kernel, recurrent_kernel = (tf.transpose(matrix, [0, 2, 1]) for matrix in (kernel, recurrent_kernel))
        inputs = [tf.transpose(x, [1, 0, 2]), kernel, recurrent_kernel, bias, lengths]
        spec = tf.TensorSpec([None, directions, None, units], x.dtype)  # [tokens, directions, batch, units]
        [hidden] = self._mark(Operator(cell.name, attributes), inputs, [spec])

        # In ONNX's `Reshape`, 0 keeps an axis as it is. Reading the shape of `x` would make all that follows need `x`.
        width = directions * units
        inputs = [tf.transpose(hidden, [2, 0, 1, 3]), tf.constant([0, 0, width], tf.int64)]
        [hidden] = self._mark(Operator("Reshape", {}), inputs, [tf.TensorSpec([*x.shape[:2], width], x.dtype)])
        return hidden * real  # ONNX Runtime's `Where` is slow

    def scan(
        self, step: Step, state: Tensors, inputs: Tensors, like: Tensors, reverse: bool
    ) -> tuple[Tensors, Tensors]:
        """Mark a `Scan` operator. The arguments and results are those of `kerascrf.crf.scan.scan`."""
        if reverse:  # `Scan` can run backwards itself, but not in every runtime
            state, outputs = self.scan(step, state, [x[::-1] for x in inputs], like, reverse=False)
            return state, [x[::-1] for x in outputs]
        state_count = len(state)

        @tf.function(autograph=False)
        def flat_step(*tensors: Tensor) -> Tensors:
            return tf.nest.flatten(step(tensors[:state_count], tensors[state_count:]))

        state_specs = [tf.TensorSpec(x.shape, x.dtype) for x in state]
        input_specs = [tf.TensorSpec(x.shape[1:], x.dtype) for x in inputs]
        output_specs = [tf.TensorSpec([None, *x.shape], x.dtype) for x in like]
        body = flat_step.get_concrete_function(*state_specs, *input_specs)
        graph = self.convert_body(body)

        # OpenVINO lets a body read only constants from the graph around it. Any other tensor is carried as a state.
        captured: list[Tensor] = []
        carried: list[Tensor] = []
        for position, x in enumerate(body.captured_inputs, state_count + len(inputs)):
            if x.shape.is_fully_defined():
                captured.append(x)
            else:
                carried.insert(0, x)
                _make_first_state(graph, position)
        operator = Operator("Scan", {"body": graph, "num_scan_inputs": len(inputs)}, captured=len(captured))
        specs = [*(tf.TensorSpec(x.shape, x.dtype) for x in carried), *state_specs, *output_specs]
        results = self._mark(operator, [*carried, *state, *inputs, *captured], specs)[len(carried) :]
        return results[:state_count], results[state_count:]

    def resolve(self, graph: onnx.GraphProto) -> None:
        """Replace each marker in a converted graph, and in its subgraphs, with the operator that it stands for."""
        graphs = [graph, *subgraphs(graph.node)]
        for node in (node for each in graphs for node in each.node if node.op_type == MARKER):
            operator = self.operators[int(onnx.helper.get_node_attr_value(node, "token"))]
            input_count = len(node.input) - operator.captured
            inputs, captured = node.input[:input_count], node.input[input_count:]
            attributes = dict(operator.attributes)
            if "body" in attributes:
                attributes["body"] = _as_subgraph(attributes["body"], f"{node.name}/", captured)
            node.CopyFrom(onnx.helper.make_node(operator.name, inputs, node.output, node.name, **attributes))

    def _mark(self, operator: Operator, inputs: Tensors, outputs: Sequence[tf.TensorSpec]) -> list[Tensor]:
        """Add a marker to the graph that is being traced, and return its outputs."""
        token = str(len(self.operators))
        self.operators.append(operator)
        results = tf.raw_ops.PyFuncStateless(input=inputs, token=token, Tout=[spec.dtype for spec in outputs])
        return [tf.ensure_shape(x, spec.shape) for x, spec in zip(results, outputs, strict=True)]


def _in_onnx_order(cell: Cell, weight: Tensor) -> Tensor:
    """Reorder the gates along a weight's last axis from Keras' order to ONNX's."""
    order = ONNX_GATE_ORDER[cell.name]
    gates = tf.split(weight, len(order), axis=-1)
    return tf.concat([gates[index] for index in order], axis=-1)


def _make_first_state(body: onnx.GraphProto, position: int) -> None:
    """Turn an input of a loop's body into its first state, which each step passes on unchanged."""
    value = body.input.pop(position)
    body.input.insert(0, value)
    body.output.insert(0, value)
    body.output[0].name = f"{value.name}/carried"
    body.node.append(onnx.helper.make_node("Identity", [value.name], [body.output[0].name], body.output[0].name))


def _as_subgraph(body: onnx.GraphProto, prefix: str, captured: Sequence[str]) -> onnx.GraphProto:
    """Copy a loop's body under prefixed names, and make it read its last inputs from the graph around it."""
    body = onnx.compose.add_prefix_graph(body, prefix)
    input_count = len(body.input) - len(captured)
    outer_names = {inner.name: name for inner, name in zip(body.input[input_count:], captured, strict=True)}
    del body.input[input_count:]
    for node in body.node:
        node.input[:] = [outer_names.get(name, name) for name in node.input]
    return body
