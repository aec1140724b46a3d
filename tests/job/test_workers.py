"""Real worker processes on loopback."""

import json
import os
import re
import signal
import socket
import sys
from pathlib import Path

import numpy as np
import pytest

import kerascrf
from kerascrf.cluster import local_members
from kerascrf.job import DEMO
from kerascrf.job.fitting import fit
from kerascrf.job.preparing import prepare
from kerascrf.model.storage import load_model
from kerascrf.run_folder import RunFolder
from kerascrf.settings import gather_settings
from kerascrf.training.checkpoints import parse

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")
CHECKPOINTS = "checkpoints/*.npz"


def cluster(size):
    """The environment of each worker, with a chief as TensorFlow's guide has it."""
    chief, *others = local_members(size)[0].addresses
    tasks = [{"type": "chief", "index": 0}, *({"type": "worker", "index": index} for index in range(size - 1))]
    configs = [{"cluster": {"chief": [chief], "worker": others}, "task": task} for task in tasks]
    return [os.environ | {"TF_CONFIG": json.dumps(config)} for config in configs]


def children(process):
    return list(map(int, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()))


@pytest.fixture(scope="module")
def two_workers(command, tmp_path_factory):
    """Steps have two rows, so a third replica gets none, and the longest sentence is a step of its own."""
    folder = tmp_path_factory.mktemp("workers")
    (folder / "train.txt").write_text((DEMO / "dev.txt").read_text("utf-8") + "\n" + "long\tO\n" * 45, "utf-8")
    options = ["--workers", 2, "--epochs", 2, "--batch-size", 6]
    status, shown = command.run(folder / "run", *options, train=folder / "train.txt")
    assert status == 0, shown
    return RunFolder(folder / "run"), shown


def test_two_workers_train_and_the_chief_alone_writes_and_exports(two_workers):
    folder, shown = two_workers
    assert json.loads(folder.metrics.read_text())["workers"] == 2
    assert len(list(folder.logs.glob("events.*"))) == shown.count("epoch 1/2") == 1
    assert len(kerascrf.load(folder.path).tag([["Ada", "left"]])[0]) == 2
    assert "open to the network" not in shown


@pytest.mark.parametrize(("devices", "replicas"), [({}, 1), ({"strategy": "mirrored"}, 2), ({"workers": 3}, 3)])
def test_any_number_of_replicas_reaches_the_same_weights(two_workers, tmp_path, devices, replicas):
    plan = prepare(gather_settings(two_workers[0].config, {"workers": 1} | devices), {}).plan
    folder = RunFolder.create(tmp_path)
    assert fit(plan, folder, None, tmp_path / "noise.log", sys.stderr).figures["replicas"] == replicas
    ours, theirs = (load_model(path) for path in (folder.best, two_workers[0].best))
    for name in ("embedding", "spelling", "recurrent_1"):  # the CRF of a finished run is tempered
        for found, expected in zip(ours.get_layer(name).weights, theirs.get_layer(name).weights, strict=True):
            np.testing.assert_allclose(found, expected, atol=2e-4)


def test_workers_whose_data_or_settings_differ_are_refused(command, tmp_path):
    first, second = cluster(2)
    chief = command.start(tmp_path / "chief", "--seed", 1, env=first)
    other = command.start(tmp_path / "other", "--seed", 2, env=second, train=DEMO / "test.txt")
    for status, shown in map(command.end, (chief, other)):
        assert status == 1 and re.search("Worker 1 differs from the chief in its .*seed.*training sentences", shown)
    assert not (tmp_path / "other").exists() and not list((tmp_path / "chief").glob(CHECKPOINTS))


def test_when_a_worker_dies_the_others_stop_and_fewer_go_on(command, tmp_path):
    out, options = tmp_path / "run", ["--epochs", 10_000, "--strategy", "multi-worker"]
    environments = cluster(2)
    chief, other = (command.start(out, *options, env=environment) for environment in environments)
    command.wait_for(chief, out, CHECKPOINTS, 2)
    port = int(json.loads(environments[0]["TF_CONFIG"])["cluster"]["chief"][0].split(":")[1])
    socket.create_connection(("127.0.0.1", port)).close()
    for address in re.findall(r"\|-- (\S+)\s+/32 host LOCAL", Path("/proc/net/fib_trie").read_text()):
        if not address.startswith("127."):  # this machine's own, as the network sees it
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection((address, port), 5)
    other.kill()
    status, shown = command.end(chief, 60)
    assert status == 1 and "Another worker has died" in shown and "--resume" in shown

    step = parse(RunFolder(out).checkpoints()[-1].read_bytes())[0]["progress"]["step"]
    three = command.start(out, "--epochs", 10_000, "--workers", 3, "--resume")
    assert any(f"Resuming after step {step}." in line for line in three.stderr)
    assert any(line.startswith("epoch") for line in three.stderr)
    workers = children(three)
    os.kill(workers[2], signal.SIGKILL)
    status, shown = command.end(three, 60)
    assert status == 1 and re.search("Worker 2 failed.*signal 9|Another worker has died", shown)
    assert not any(Path(f"/proc/{worker}").exists() for worker in workers)


def test_under_slurm_a_signal_to_one_worker_saves_and_stops_all(command, tmp_path):
    job = {"SLURM_STEP_NODELIST": "localhost", "SLURM_STEP_TASKS_PER_NODE": "2", "SLURM_JOB_ID": str(os.getpid())}
    options = ["--epochs", 10_000, "--strategy", "multi-worker"]
    chief, other = (command.start(tmp_path, *options, env=os.environ | job | {"SLURM_PROCID": n}) for n in "01")
    command.wait_for(chief, tmp_path, CHECKPOINTS)
    other.terminate()
    (status, shown), (other_status, _) = command.end(chief, 60), command.end(other, 60)
    saved = parse(RunFolder(tmp_path).checkpoints()[-1].read_bytes())[0]["progress"]["step"]
    assert status == other_status == 143 and f"Step {saved} is saved" in shown
    assert load_model(RunFolder(tmp_path).best).name == "tagger"
