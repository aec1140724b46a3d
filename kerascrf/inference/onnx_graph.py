"""Parsing an ONNX model and extracting a part of its graph, with `protobuf` alone.

The `onnx` package could do both, but importing it doubles the time that `kerascrf tag` takes to start, and its
`Extractor` drops the values that the body of a `Scan` or an `If` reads from the graph around it.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Proto = Any  # a message of onnx.proto, as either this module or the `onnx` package has parsed it

EXTERNAL = 1  # as a tensor's `data_location`
MIN_EXTERNAL_VALUES = 50_000

# The fields of onnx.proto that we read, as (number, type), where a type in a list is repeated. The parser keeps all
# other fields, and writes them back unchanged.
SCHEMA: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "ModelProto": {
        "ir_version": (1, "int64"),
        "producer_name": (2, "string"),
        "graph": (7, "GraphProto"),
        "opset_import": (8, ["OperatorSetIdProto"]),
        "metadata_props": (14, ["StringStringEntryProto"]),
        "functions": (25, ["FunctionProto"]),
    },
    "GraphProto": {
        "node": (1, ["NodeProto"]),
        "name": (2, "string"),
        "initializer": (5, ["TensorProto"]),
        "input": (11, ["ValueInfoProto"]),
        "output": (12, ["ValueInfoProto"]),
        "value_info": (13, ["ValueInfoProto"]),
    },
    "NodeProto": {"input": (1, ["string"]), "output": (2, ["string"]), "attribute": (5, ["AttributeProto"])},
    "AttributeProto": {"g": (6, "GraphProto")},
    "TensorProto": {
        "dims": (1, ["int64"]),
        "data_type": (2, "int32"),
        "name": (8, "string"),
        "raw_data": (9, "bytes"),
        "external_data": (13, ["StringStringEntryProto"]),
        "data_location": (14, "int32"),
    },
    "ValueInfoProto": {"name": (1, "string")},
    "StringStringEntryProto": {"key": (1, "string"), "value": (2, "string")},
    "OperatorSetIdProto": {},
    "FunctionProto": {},
}


def _model_class() -> Any:
    """Build the class `ModelProto` from `SCHEMA`."""
    file = descriptor_pb2.FileDescriptorProto(name="onnx.proto")
    for message_name, fields in SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, declared) in fields.items():
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if isinstance(declared, list) else field.LABEL_OPTIONAL
            type_name = declared[0] if isinstance(declared, list) else declared
            if type_name in SCHEMA:
                field.type, field.type_name = field.TYPE_MESSAGE, type_name
            else:
                field.type = field.Type.Value(f"TYPE_{type_name.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("ModelProto"))


ModelProto = _model_class()


def metadata_strings(model: Proto) -> dict[str, str]:
    """Return a model's `metadata_props` as a dictionary."""
    return {entry.key: entry.value for entry in model.metadata_props}


def subgraphs(nodes: Iterable[Proto]) -> Iterator[Proto]:
    """Yield the bodies of loops and the branches of conditions among `nodes`, each before those nested in it."""
    for node in nodes:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield attribute.g
                yield from subgraphs(attribute.g.node)


@dataclass(frozen=True)
class SerialisedModel:
    """A model for ONNX Runtime to load.

    Attributes:
        content: the serialised `ModelProto`.
        external_data: the values of weights that `content` refers to, by their `location`.
    """

    content: bytes
    external_data: dict[str, bytes]


class CannotExtract(Exception):
    """The graph lacks a tensor at which it was to be cut, or the outputs need more than the given inputs."""


class Extractor:
    """Makes models that compute some of a graph's tensors from others.

    Args:
        model: the whole model. Any tensor at which it is cut must be an input, or be listed in `value_info`.
    """

    def __init__(self, model: Proto) -> None:
        self._model = model
        graph = model.graph
        self._value_infos = {value.name: value for value in [*graph.value_info, *graph.input]}
        self._nodes = [(node, names_read(node), list(node.output)) for node in graph.node]

    def extract(self, inputs: Sequence[str], outputs: Sequence[str]) -> SerialisedModel:
        """Make a model of only those nodes and weights that lead from the tensors `inputs` to `outputs`."""
        if not all(name in self._value_infos for name in [*inputs, *outputs]):
            raise CannotExtract
        whole = self._model
        nodes, needed = self._trace_back(outputs, set(inputs))
        part = ModelProto(ir_version=whole.ir_version, opset_import=whole.opset_import, functions=whole.functions)
        part.graph.name = whole.graph.name
        part.graph.node.extend(nodes)
        part.graph.input.extend(self._value_infos[name] for name in inputs)
        part.graph.output.extend(self._value_infos[name] for name in outputs)
        external_data: dict[str, bytes] = {}
        for weight in whole.graph.initializer:
            if weight.name in needed:
                _add_weight(weight, part.graph, external_data)
        return SerialisedModel(part.SerializeToString(), external_data)

    def _trace_back(self, outputs: Sequence[str], given: set[str]) -> tuple[list[Proto], set[str]]:
        """Find the nodes that compute `outputs` from the `given` tensors, in order, and the names of all they need."""
        needed, computed, nodes = set(outputs), set(), []
        for node, read, written in reversed(self._nodes):  # ONNX lists a node after all that it depends on
            if not needed.isdisjoint(written):
                nodes.append(node)
                computed.update(written)
                needed |= read - given
        # `needed` leaves out the given tensors, so an input of the graph in it was not supplied.
        if not computed.issuperset(outputs) or any(value.name in needed for value in self._model.graph.input):
            raise CannotExtract
        return nodes[::-1], needed


def _add_weight(weight: Proto, graph: Proto, external_data: dict[str, bytes]) -> None:
    """Copy a weight into a graph, or into `external_data` if it is large, which saves serialising and parsing it."""
    if math.prod(weight.dims) < MIN_EXTERNAL_VALUES or not weight.HasField("raw_data"):
        graph.initializer.append(weight)
        return
    location = f"weight_{len(external_data)}"
    external_data[location] = weight.raw_data
    reference = graph.initializer.add(name=weight.name, data_type=weight.data_type, dims=weight.dims)
    reference.data_location = EXTERNAL
    reference.external_data.add(key="location", value=location)


def names_read(node: Proto) -> set[str]:
    """Collect the tensors that a node reads, itself or in its subgraphs."""
    names = set(node.input)
    for graph in subgraphs([node]):
        names.update(output.name for output in graph.output)
        for inner in graph.node:
            names.update(inner.input)
    return names - {""}  # which stands for an optional input that is left out
