import onnx
import pytest

import kerascrf
from kerascrf.data import read
from kerascrf.training.splits import DEMO


@pytest.fixture(scope="session")
def tagger(demo_run):
    return kerascrf.load(demo_run)


@pytest.fixture(scope="session")
def sentences():
    return [sentence.tokens for sentence in read(DEMO / "dev.txt").sentences]


@pytest.fixture
def with_metadata(demo_run, tmp_path):
    """The demo model's file with these keys changed, or left out where None."""

    def rewrite(**changes):
        model = onnx.load(demo_run / "model.onnx")
        merged = {entry.key: entry.value for entry in model.metadata_props} | changes
        onnx.helper.set_model_props(model, {key: value for key, value in merged.items() if value is not None})
        onnx.save(model, tmp_path / "changed.onnx")
        return tmp_path / "changed.onnx"

    return rewrite
