"""NVIDIA's driver is stood in for by a script, so these run without a GPU."""

import os

import pytest

import kerascrf
from kerascrf._system import machine
from kerascrf._system.machine import nvidia_gpus, warn_of_idle_gpu

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the driver's stand-in is a shell script")


@pytest.fixture
def driver(tmp_path, monkeypatch):
    def install(script):
        program = tmp_path / "nvidia-smi"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install


def test_nothing_is_said_without_a_driver_or_without_a_gpu(driver, caplog):
    warn_of_idle_gpu()
    driver("echo No devices were found; exit 6")
    warn_of_idle_gpu()
    assert caplog.messages == []


@pytest.mark.parametrize(("visible", "found"), [("", []), ("-1", []), ("0,1", ["Tesla T4", "Tesla P4"])])
def test_gpus_that_the_user_has_hidden_do_not_count(driver, monkeypatch, visible, found):
    driver("echo Tesla T4; echo Tesla P4")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert nvidia_gpus() == found


@pytest.mark.slow
def test_a_run_beside_a_gpu_that_tensorflow_cannot_use_says_so_and_names_the_extra(driver, tmp_path, capfd):
    import tensorflow as tf

    if tf.config.list_physical_devices("GPU"):
        pytest.skip("TensorFlow has a GPU")
    driver("echo Tesla T4")
    sentences = [(["Ada", "left"], ["B-PER", "O"]), (["Go", "Alan"], ["O", "B-PER"])]
    kerascrf.train(sentences, sentences, out=tmp_path / "run", epochs=1, units=4)
    [warning] = [line for line in capfd.readouterr().err.splitlines() if "Tesla T4" in line]
    assert "training is on the CPU" in warning and warning.endswith("pip install 'kerascrf[gpu]'")


@pytest.mark.parametrize(
    ("logical", "files", "expected"),
    [
        (1, {}, 1),
        (2, {}, 2),
        (4, {}, 2),
        (16, {"cpu.max": "max 100000\n"}, 8),
        (64, {"cpu.max": "150000 100000\n"}, 2),
        (64, {"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        (64, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 32),
    ],
)
def test_full_speed_cores_leave_out_hyperthreads_and_keep_to_a_containers_quota(
    monkeypatch, tmp_path, logical, files, expected
):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(machine, "cores", lambda: list(range(logical)))
    assert machine.full_speed_cores() == expected
