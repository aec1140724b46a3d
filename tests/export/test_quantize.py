import numpy as np
import onnx
import onnxruntime
import pytest

import kerascrf
from kerascrf.data import read
from kerascrf.evaluation.scores import score
from kerascrf.export.quantize import quantize
from kerascrf.training.splits import DEMO


@pytest.fixture(scope="module")
def taggers(demo_run, tmp_path_factory):
    target = tmp_path_factory.mktemp("quantized") / "model.int8.onnx"
    quantize(demo_run / "model.onnx", target)
    return kerascrf.load(demo_run), kerascrf.load(target)


def test_the_file_is_a_third_of_the_size_and_says_the_same_of_itself(taggers):
    full, small = taggers
    assert small.path.stat().st_size <= full.path.stat().st_size / 3
    assert small.metadata == full.metadata


def test_the_entities_hardly_change(taggers):
    sentences = [sentence.tokens for split in ("train", "dev") for sentence in read(DEMO / f"{split}.txt").sentences]
    assert score(*(tagger.tag(sentences) for tagger in taggers), "BIO").f1 > 0.998


def test_rows_stay_independent_of_each_other(taggers):
    sentences, small = [sentence.tokens for sentence in read(DEMO / "dev.txt").sentences], taggers[1]
    for tokens, together in zip(sentences, small.predict(sentences), strict=True):
        [alone] = small.predict([tokens])
        assert alone.labels == together.labels
        assert alone.span_confidence == pytest.approx(together.span_confidence, abs=1e-5)


RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(size=(300, 50)).astype(np.float32)
TRANSITIONS = np.where(np.eye(50), -np.inf, WEIGHTS[:50])


@pytest.mark.parametrize(
    ("values", "tolerance", "share"),
    [
        (np.arange(300, dtype=np.int32).repeat(50), 0, 0.51),
        (np.arange(-1, 70_000), 0, 0.51),
        (np.arange(70_000, dtype=np.int32), 0, 1.01),
        (RANDOM.integers(2**60, size=2000), 0, 1.01),
        (np.arange(5000, dtype=np.float32) * 1001, 0, 1.01),
        (WEIGHTS, 0.02, 0.27),
        (np.vstack([WEIGHTS, np.zeros((1, 50), np.float32), np.full((1, 50), -1e9, np.float32)]), 0.02, 0.28),
        (TRANSITIONS, 0.002, 0.51),
        (np.maximum(TRANSITIONS, -1e30), 0, 1.01),
    ],
    ids=["small", "large", "full", "keys", "whole floats", "weights", "odd rows", "transitions", "huge transitions"],
)
def test_tables_stay_exact_and_weights_close(tmp_path, values, tolerance, share):
    table = onnx.numpy_helper.from_array(values, "table")
    output = onnx.helper.make_tensor_value_info("out", table.data_type, values.shape)
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["table"], ["out"])], "g", [], [output], [table])
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])
    onnx.save(model, source := tmp_path / "full.onnx")
    quantize(source, target := tmp_path / "small.onnx")
    [found] = onnxruntime.InferenceSession(target).run(None, {})
    assert np.allclose(found, values, rtol=1e-6, atol=tolerance) if tolerance else np.array_equal(found, values)
    assert found.dtype == values.dtype and target.stat().st_size < share * source.stat().st_size
