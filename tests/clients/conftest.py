import json
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from kerascrf.data.tokenise import CHARACTERS, SEGMENTED, UNSEGMENTED
from kerascrf.export.quantize import quantize

TEXTS = [
    "Elena Garcia moved to London. Dr. Chen didn't; he works at Westmere Bank in the U.S. Army.",
    "",
    " \t ",
    "🙂👩‍🚀 Peter flew to Bangkok 🇹🇭! “Meet me at Central Park.” Zoe\u0308 agreed",
    "𠮷田和陈建军住在上海。他们用iPhone15给瑞杉集团打电话！",
    "\u2060Ele\xadna Ｇａｒｃｉａ didn’t ﬂy to Lon\u200ddon\u200e, Ha\u0300 No\u0323\u0302i or ｶﾞ ❤\ufe0f 陈建军 李明",
    "\0London\x1b[0m \x85 Peter\u2028London\rBangkok <b>&amp;</b> " + "x" * 100,
]
# What the clients do depends on the metadata alone, so the demo model can stand in for those of other kinds.
KINDS = {
    "plain labels": {"scheme": "plain"},
    "characters": {"token_pattern": CHARACTERS},
    "words": {"token_pattern": SEGMENTED, "unsegmented_pattern": UNSEGMENTED},
    "short": {"max_tokens": "3"},
    "newer": {"format_version": "2"},
}


@pytest.fixture(scope="session")
def clients():
    return Path(__file__).parents[2] / "export"


@pytest.fixture(scope="session")
def javascript(clients):
    if not (shutil.which("node") and (clients / "javascript" / "node_modules").is_dir()):
        pytest.skip("needs Node.js, and `npm install` in export/javascript")
    return clients / "javascript"


@pytest.fixture(scope="session")
def texts():
    return TEXTS


@pytest.fixture(scope="session")
def models(demo_run, tmp_path_factory):
    folder, paths = tmp_path_factory.mktemp("kinds"), {"demo": demo_run / "model.onnx"}
    for kind, changes in KINDS.items():
        model = onnx.load(paths["demo"])
        onnx.helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | changes)
        onnx.save(model, paths.setdefault(kind, folder / f"{kind}.onnx"))
    quantize(paths["demo"], paths.setdefault("quantized", folder / "model.int8.onnx"))
    return paths


@pytest.fixture(scope="session")
def run_client():
    def run(command, texts):
        """The records that it prints, or its message if it fails."""
        done = subprocess.run(command, input="\r\n".join(texts).encode(), capture_output=True)
        return done.stderr.decode() if done.returncode else [json.loads(line) for line in done.stdout.splitlines()]

    return run


@pytest.fixture(scope="session")
def expected(run_client):
    def tag(model, texts):
        """What `kerascrf tag` gives, with a tolerance on the confidences."""
        records = run_client([sys.executable, "-m", "kerascrf", "tag", model], texts)
        entities = [entity for record in records for entity in record["entities"]]
        for entity in entities:
            entity["confidence"] = pytest.approx(entity["confidence"], abs=1e-4)
        assert entities
        return records

    return tag
