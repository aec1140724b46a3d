"""The graphs inside an ONNX graph's nodes: the bodies of loops, and the branches of conditions."""

from collections.abc import Iterable, Iterator

import onnx


def subgraphs(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.GraphProto]:
    """At any depth, each before those that it holds."""
    for node in nodes:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield attribute.g
                yield from subgraphs(attribute.g.node)
