import sys

import pytest

# Runs a program as `python PROGRAM` would, but with the modules of the first argument missing.
WITHOUT = """
import os, runpy, sys
sys.modules.update(dict.fromkeys(sys.argv[1].split()))
del sys.argv[:2]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(params=["python", "node"])
def program(request, clients):
    if request.param == "node":
        return ["node", request.getfixturevalue("javascript") / "tag.js"]
    return [sys.executable, "-c", WITHOUT, "kerascrf tensorflow keras onnx", clients / "python" / "tag_onnx.py"]


@pytest.mark.parametrize("kind", ["demo", "quantized", "plain labels", "characters"])
def test_an_onnx_client_gives_what_the_command_gives(program, models, kind, texts, run_client, expected):
    assert run_client([*program, models[kind]], texts) == expected(models[kind], texts)


def test_a_model_of_words_takes_segmented_text_only(program, models, run_client, expected):
    command, segmented = [*program, models["words"]], ["陈 建军 住在 上海。", "Peter flew to London"]
    assert run_client(command, segmented) == expected(models["words"], segmented)
    assert "--split-characters" in run_client(command, ["陈建军住在上海。"])


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("short", "A sentence has 4 tokens, and the limit is 3."),
        ("newer", "This is no kerascrf model of format version 1."),
    ],
)
def test_a_client_says_what_it_cannot_do(program, models, kind, message, run_client):
    assert run_client([*program, models[kind]], ["Peter flew to London"]).splitlines()[-1] == message


@pytest.mark.slow
def test_the_saved_model_client_gives_what_the_command_gives(demo_run, clients, texts, run_client, expected):
    program = [sys.executable, "-c", WITHOUT, "kerascrf onnxruntime onnx", clients / "python" / "tag_saved_model.py"]
    assert run_client([*program, demo_run / "saved_model" / "1"], texts) == expected(demo_run, texts)
