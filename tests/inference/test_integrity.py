import random
from pathlib import Path

import onnx
import onnxruntime
import pytest

import kerascrf
from kerascrf import KerasCRFError
from kerascrf.export.quantize import quantize

RELEASED = Path(__file__).parents[1] / "stored" / "format-1" / "model.onnx"


@pytest.fixture(scope="module")
def files(demo_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("integrity")
    files = {"released": RELEASED, "new": demo_run / "model.onnx", "quantized": folder / "model.int8.onnx"}
    quantize(files["new"], files["quantized"])
    return files


def saved_again(path):
    """As a tool might leave the model: with its weights in another order, and a note of its own."""
    model = onnx.load(path)
    model.graph.initializer.reverse()
    model.doc_string = "saved again"
    model.metadata_props.add(key="tool", value="another")
    return model


def metadata_size(path):
    return onnx.ModelProto(metadata_props=onnx.load(path).metadata_props).ByteSize()


def load(content, folder):
    (folder / "model.onnx").write_bytes(content)
    return kerascrf.load(folder)


@pytest.mark.parametrize("kind", ["released", "new", "quantized"])
def test_any_changed_bit_model_settings_is_refused(files, tmp_path, kind):
    content, rng = files[kind].read_bytes(), random.Random(0)
    # The metadata comes last. A released file has it first, under the checksum, and ends with the entry `stages`.
    size = content.rindex(b"stages") if kind == "released" else len(content) - metadata_size(files[kind])
    nodes = sum(node.ByteSize() for node in onnx.load(files[kind]).graph.node)  # they stand before the weights
    last = size if kind == "released" else size - 1
    for place in [*rng.sample(range(size), 40), *rng.sample(range(nodes), 40), *range(8), last]:
        damaged = bytearray(content)
        damaged[place] ^= 1 << rng.randrange(8)
        with pytest.raises(KerasCRFError, match="is damaged"):
            load(damaged, tmp_path)


@pytest.mark.parametrize("kind", ["released", "new", "quantized"])
def test_a_file_that_another_tool_has_saved_again_tags_the_same(files, sentences, tmp_path, kind):
    expected = kerascrf.load(files[kind]).tag(sentences)
    assert load(saved_again(files[kind]).SerializeToString(), tmp_path).tag(sentences) == expected
    appended = onnx.ModelProto(metadata_props=[{"key": "tool", "value": "another"}]).SerializeToString()
    assert load(files[kind].read_bytes() + appended, tmp_path).tag(sentences) == expected


@pytest.mark.parametrize("kind", ["new", "quantized"])
def test_a_damaged_weight_is_refused_after_saving_again_too(files, tmp_path, kind):
    model = saved_again(files[kind])
    weight = max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    weight.raw_data = weight.raw_data[:-1] + bytes([weight.raw_data[-1] ^ 1])
    with pytest.raises(KerasCRFError, match="is damaged"):
        load(model.SerializeToString(), tmp_path)


def test_weights_in_another_order_are_no_damage_though_the_size_is_the_same(files, sentences, tmp_path):
    model = onnx.load(files["new"])
    model.graph.initializer.reverse()
    assert load(model.SerializeToString(), tmp_path).tag(sentences) == kerascrf.load(files["new"]).tag(sentences)


def test_weights_that_were_changed_on_purpose_load_after_the_named_remedy(files, sentences, tmp_path):
    model = onnx.load(files["new"])
    weight = max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    weight.raw_data = bytes(len(weight.raw_data))
    with pytest.raises(KerasCRFError, match="remove the entry 'checksums'"):
        load(model.SerializeToString(), tmp_path)
    onnx.helper.set_model_props(model, {x.key: x.value for x in model.metadata_props if x.key != "checksums"})
    assert load(model.SerializeToString(), tmp_path).tag(sentences) != kerascrf.load(files["new"]).tag(sentences)


def test_a_released_file_can_be_quantized(tmp_path):
    quantize(RELEASED, tmp_path / "model.onnx")
    assert kerascrf.load(tmp_path).metadata == kerascrf.load(RELEASED).metadata


def test_a_file_whose_weights_an_optimiser_has_rewritten_loads(files, sentences, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "model.onnx")
    onnxruntime.InferenceSession(files["quantized"], options)
    assert kerascrf.load(tmp_path).tag(sentences) == kerascrf.load(files["quantized"]).tag(sentences)
