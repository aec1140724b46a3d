"""The graphs inside an ONNX graph's nodes: the bodies of loops, and the branches of conditions."""

from kerascrf.inference.onnx_graph import subgraphs

__all__ = ["subgraphs"]
