"""A smaller ONNX file that computes nearly the same.

Only the stored weights are narrowed, and operators widen them again, which a runtime does once as it loads the file.
The arithmetic stays in float32. Quantized activations would take their scale from the whole batch, and so make a
row depend on its batch-mates.
"""

from collections import defaultdict
from itertools import count
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from kerascrf._system.files import publish
from kerascrf.export.stages import serialise
from kerascrf.export.subgraphs import subgraphs

SMALLEST = 1024  # values; fewer would save next to nothing


def quantize(source: Path, target: Path) -> None:
    """Write the model `source` to `target`, with weights of 8 bits and lookup tables as narrow as they fit."""
    model = onnx.load_from_string(source.read_bytes())
    for graph in [model.graph, *subgraphs(model.graph.node)]:
        widening = [node for tensor in list(graph.initializer) for node in _narrow(tensor, graph)]
        for node in reversed(widening):
            graph.node.insert(0, node)
    _shorten_names(model.graph)
    onnx.checker.check_model(model, full_check=True)
    with publish(target) as draft:
        draft.write_bytes(serialise(model))


def _narrow(tensor: onnx.TensorProto, graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Store a tensor in fewer bytes if it allows, and give the operators that restore it."""
    name, kind, values = tensor.name, tensor.data_type, numpy_helper.to_array(tensor)
    if values.size < SMALLEST or values.dtype.kind not in "if":
        return []
    parts = _parts(values)
    if parts[0].itemsize >= values.itemsize:
        return []
    first, *rest = stored = [numpy_helper.from_array(part, f"{name}/stored{n}") for n, part in enumerate(parts)]
    tensor.CopyFrom(first)
    graph.initializer.extend(rest)
    wide = [f"{part.name}/wide" for part in stored] if rest else [name]
    casts = [
        helper.make_node("Cast", [part.name], [output], to=kind) for part, output in zip(stored, wide, strict=True)
    ]
    return casts + [helper.make_node("Mul", wide, [name])] * len(rest)


def _parts(values: np.ndarray) -> list[np.ndarray]:
    """One narrower array, or 8-bit steps and the size of a step in each row."""
    finite = np.isfinite(values).all()
    if finite and (values == values.round()).all():  # a lookup table, which must stay exact
        fitting = (kind for kind in (np.uint8, np.int16, np.uint16, np.int32) if _fits(values, kind))
        return [values.astype(next(fitting, values.dtype))]
    # Transitions are square, and their scores lie too far apart for 8 bits.
    if not finite or values.ndim < 2 or values.shape == values.shape[:1] * 2:
        return [_halved(values)]
    step = _halved(np.maximum(np.abs(values).max(axis=-1, keepdims=True) / 127, np.finfo(np.float16).tiny))
    return [(values / step).round().clip(-127, 127).astype(np.int8), step]


def _fits(values: np.ndarray, kind: type[np.integer]) -> bool:
    return bool(np.iinfo(kind).min <= values.min() and values.max() <= np.iinfo(kind).max)


def _halved(values: np.ndarray) -> np.ndarray:
    """As float16, unless a value would then overflow or vanish."""
    with np.errstate(over="ignore"):
        half = values.astype(np.float16)
    return half if np.allclose(half, values, rtol=1e-2, atol=0) else values


def _shorten_names(top: onnx.GraphProto) -> None:
    """Number the inner values: beside a small model's weights, their names are a large part of the file."""
    names = defaultdict(map("{:x}_".format, count()).__next__, {"": ""})
    names |= {value.name: value.name for value in [*top.input, *top.output]}
    for graph in [top, *subgraphs(top.node)]:
        del graph.value_info[:]
        for value in [*graph.input, *graph.output, *graph.initializer]:
            value.name = names[value.name]
        for node in graph.node:
            node.name = names[node.output[0]]  # older runtimes name the nodes that they fuse after these
            node.input[:], node.output[:] = ([names[name] for name in side] for side in (node.input, node.output))
