import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from kerascrf import KerasCRFError
from kerascrf.teacher.worker.feature_file import FeatureFile
from kerascrf.teacher.worker.rows import EncoderRow, token_indices

BATCHES = [[EncoderRow((0, 2, 3), (0, 3), 6)], [EncoderRow((3, 7), (3, 7), 6)], [EncoderRow((7, 9), (7, 9), 4)]]
FEATURES = np.arange(18, dtype=np.float32).reshape(9, 2)


@pytest.fixture
def file(tmp_path):
    return FeatureFile(tmp_path / "features", 2)


def encode(batch):
    return FEATURES[token_indices(batch)]


@pytest.mark.parametrize(("kept_bytes", "whole_batches"), [(0, 0), (11, 0), (12, 1), (30, 2), (36, 3)])
def test_filling_goes_on_after_the_last_whole_batch(file, bars, kept_bytes, whole_batches):
    file.fill(BATCHES, encode, bars)
    os.truncate(file.path, kept_bytes)
    encoded = []
    file.fill(BATCHES, lambda batch: encoded.append(batch) or encode(batch), bars)
    assert encoded == BATCHES[whole_batches:]
    assert np.array_equal(file.read(np.array([7, 0]), np.array([2, 7])), FEATURES[[7, 8, *range(7)]])


def test_a_feature_beyond_float16_stays_finite(file, bars):
    file.fill(BATCHES, lambda batch: 1e6 * encode(batch), bars)
    assert file.read(np.array([0]), np.array([9])).max() == np.finfo(np.float16).max


def test_a_disk_without_room_is_refused_before_any_work(file, bars, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=35))
    with pytest.raises(KerasCRFError, match="Make room"):
        file.fill(BATCHES, encode, bars)
    assert file.path.stat().st_size == 0
