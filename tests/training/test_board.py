import io
import json
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html
from tensorboard.util.tensor_util import make_ndarray

from kerascrf.data import read
from kerascrf.settings import Settings
from kerascrf.training.board import Board
from kerascrf.training.heat_map import GREY, RED, heat_map


def series(folder):
    events = EventAccumulator(str(folder), tensor_size_guidance={"scalars": 0})
    events.Reload()
    return {tag: [make_ndarray(e.tensor_proto) for e in events.Tensors(tag)] for tag in events.Tags()["tensors"]}


def test_a_run_logs_its_curves_transitions_mistakes_and_settings(demo_run):
    logged = series(demo_run / "logs")
    assert {"train/gradient_norm", "train/tokens_per_s", "dev_f1/PER", "_hparams_/session_start_info"} <= set(logged)
    assert logged["train/loss"][-1] < logged["train/loss"][0]
    assert logged["train/learning_rate"] == sorted(logged["train/learning_rate"], reverse=True)
    assert len(logged["dev/f1"]) == 6
    assert max(logged["dev/f1"]) == pytest.approx(json.loads((demo_run / "metrics.json").read_text())["dev"]["f1"])
    assert Image.open(io.BytesIO(logged["transitions"][-1][2])).width > 400
    assert b"dev sentences have a mistake" in logged["mistakes"][-1].item()


def test_users_text_stays_text(tmp_path):
    tokens = ["<img src=x>", "[a](b)", "```", "\n# title", "\x1b[31m"]
    dev = read([(tokens, ["O"] * 4 + ["B-X"])])
    logs = tmp_path / "张三" / "lr[0.1]"
    with closing(Board(logs, Settings())) as board:
        board.log_mistakes(0, dev, [["O"] * 5])
    page = markdown_to_safe_html(series(logs)["mistakes"][0].item())
    assert "&lt;img src=x&gt; [a](b) ``` \\n# title \\x1b[31m" in page


def test_the_heat_map_greys_the_impossible_and_explains_names_it_cannot_draw():
    image, legend = heat_map(np.array([[2.0, 9], [0, -1]]), np.array([[True, False], [True, True]]), ["O", "S-人名"])
    assert {RED, GREY} <= set(map(tuple, image.reshape(-1, 3).tolist()))
    assert legend[-1] == "#2 is S-人名"
