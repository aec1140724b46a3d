import numpy as np
import onnx
import pytest
from google.protobuf.descriptor import FieldDescriptor

from kerascrf.inference.onnx_graph import MIN_EXTERNAL_VALUES, SCHEMA, CannotExtract, Extractor, ModelProto
from kerascrf.inference.session import _inference_session

# The branches of `If` read `doubled` and the weights from the graph around them.
MODEL = """
<ir_version: 8, opset_import: ["" : 18]>
g (float[1] x) => (float[1] y) <float[1] cut, float[1] chosen, float[1] mixed, float[1] three = {3}, bool yes = {1}> {
    cut = Neg(x)
    doubled = Add(cut, cut)
    chosen = If(yes) <
        then_branch = a () => (float[1] first) { first = Mul(doubled, three) },
        else_branch = b () => (float[1] second) { second = Identity(doubled) }
    >
    mixed = Add(chosen, x)
    y = Relu(mixed)
}
"""


def extract(model, inputs, outputs):
    return Extractor(ModelProto.FromString(model.SerializeToString())).extract(inputs, outputs)


def test_the_schema_is_a_part_of_onnxs_own():
    def facts(field: FieldDescriptor):
        kind = field.TYPE_INT32 if field.type == field.TYPE_ENUM else field.type
        return field.number, kind, field.is_repeated, field.message_type and field.message_type.name

    for name in SCHEMA:
        theirs = getattr(onnx, name).DESCRIPTOR.fields_by_name
        for field in ModelProto.DESCRIPTOR.file.message_types_by_name[name].fields:
            assert facts(field) == facts(theirs[field.name])


def test_parsing_loses_no_field(demo_run):
    content = (demo_run / "model.onnx").read_bytes()
    assert onnx.load_from_string(ModelProto.FromString(content).SerializeToString()) == onnx.load_from_string(content)


def test_a_part_keeps_what_its_subgraphs_read_and_nothing_else():
    part = extract(onnx.parser.parse_model(MODEL), ["cut"], ["chosen"])
    assert [node.op_type for node in onnx.load_from_string(part.content).graph.node] == ["Add", "If"]
    assert _inference_session(part).run(None, {"cut": np.float32([5])}) == [30]


@pytest.mark.parametrize("output", ["mixed", "doubled", "missing"], ids=["needs more", "has no type", "is not there"])
def test_a_cut_that_the_graph_does_not_allow_is_refused(output):
    with pytest.raises(CannotExtract):
        extract(onnx.parser.parse_model(MODEL), ["cut"], [output])


def test_a_large_weight_reaches_the_runtime_without_being_serialised():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 18]>
        g (int64[1] row) => (float[1] y) <float[1] found> { found = Gather(table, row) y = Relu(found) }
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(MIN_EXTERNAL_VALUES, dtype="f4"), "table"))
    part = extract(model, ["row"], ["found"])
    assert len(part.content) < 1000
    assert _inference_session(part).run(None, {"row": np.int64([4321])}) == [4321]
