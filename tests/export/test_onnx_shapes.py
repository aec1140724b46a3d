import numpy as np
import onnx
import onnxruntime

from kerascrf.export.onnx_shapes import keep_shapes_int64

# The width is used in a shape, and also as a number, which must stay int32.
MODEL = """
<ir_version: 8, opset_import: ["" : 18]>
g (float[a, b, c] x) => (float[d, c] flat, int32[1] doubled)
<int32[1] minus_one = {-1}, int64[1] two = {2}, int64[1] three = {3}> {
    wide = Shape(x)
    narrow = Cast<to = 6>(wide)
    width = Slice(narrow, two, three)
    shape = Concat<axis = 0>(minus_one, width)
    wide_again = Cast<to = 7>(shape)
    flat = Reshape(x, wide_again)
    doubled = Add(width, width)
}
"""


def test_a_shape_loses_its_casts_and_a_number_keeps_its_type():
    model = onnx.parser.parse_model(MODEL)
    keep_shapes_int64(model.graph)
    onnx.checker.check_model(model, full_check=True)
    assert [node.output for node in model.graph.node if node.op_type == "Cast"] == [["narrow"]]
    flat, doubled = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((2, 3, 4), "f")})
    assert (flat.shape, doubled.tolist(), doubled.dtype) == ((6, 4), [8], np.int32)
