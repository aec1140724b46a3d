import numpy as np
import pytest

from kerascrf.data.tagset import Tagset
from kerascrf.teacher import calls, scores
from kerascrf.teacher.folder import TeacherFolder


def test_cached_scores_are_found_under_their_stored_name_and_the_chain_is_constrained(tmp_path, monkeypatch):
    safetensors = pytest.importorskip("safetensors.numpy")
    monkeypatch.setattr(calls, "LIBRARIES", ())
    TeacherFolder(tmp_path).write_metadata(Tagset("BIO", ("O", "B-X", "E-X")))
    weights = {"transitions": np.ones((3, 3)), "start": np.ones(3), "end": np.ones(3)}
    safetensors.save_file(weights, tmp_path / "crf.safetensors")
    (tmp_path / "scores").mkdir()
    np.savez(tmp_path / "scores" / "3361cca878e376fdc20f2f0a4797997d.npz", emissions=np.eye(3), states=[1, 2, 0])

    [found] = scores(tmp_path, [[["Ada", "left"], [], ["Oslo"]]])
    assert found.emissions.tolist() == np.eye(3).tolist() and found.states.tolist() == [1, 2, 0]
    assert (found.start.tolist(), found.end.tolist()) == ([1, 1, -np.inf], [1, -np.inf, 1])
    assert found.transitions[1].tolist() == [-np.inf, -np.inf, 1]
