"""Train on three hosts, cut one's link in the middle of the run, and resume. It needs Linux, root and iproute2.

The hosts are network namespaces that the script makes, joined by a bridge in a fourth, so no packet leaves them. Each
has a run folder of its own. After the cut every worker must stop within a minute, and the resumed run must end with the
very weights of an unbroken one.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from measuring import KERASCRF

from kerascrf._system.run_folder import RunFolder
from kerascrf.model.storage import load_model
from kerascrf.training.splits import DEMO

HOSTS = 3
ADDRESSES = [f"192.0.2.{rank + 1}" for rank in range(HOSTS)]  # a range that is reserved for examples
PORT = 2222
EPOCHS = 12
CUT_AFTER_EPOCHS = 4
STOP_SECONDS = 60  # as the docs promise
RUN_SECONDS = 600
POLL_SECONDS = 0.01


def ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)


@dataclass(frozen=True)
class Network:
    """The names of the namespaces."""

    switch: str
    hosts: Sequence[str]

    def plug(self, rank: int) -> None:
        ip(f"-n {self.switch} link set dev port{rank} master bridge0 up")

    def cut(self, rank: int) -> None:
        """Drop all of a host's packets. Its interface stays up, so nothing tells it or the others."""
        ip(f"-n {self.switch} link set dev port{rank} nomaster")


@contextmanager
def make_network() -> Iterator[Network]:
    """Make the namespaces and their links, and remove them after the block."""
    prefix = f"kerascrf-{os.getpid()}"
    network = Network(f"{prefix}-switch", [f"{prefix}-host{rank}" for rank in range(HOSTS)])
    with ExitStack() as stack:
        for namespace in (network.switch, *network.hosts):
            ip(f"netns add {namespace}")
            stack.callback(ip, f"netns delete {namespace}")
        ip(f"-n {network.switch} link add name bridge0 up type bridge")
        for rank, host in enumerate(network.hosts):
            ip(f"-n {network.switch} link add name port{rank} type veth peer name eth0 netns {host}")
            ip(f"-n {host} address add {ADDRESSES[rank]}/24 dev eth0")
            ip(f"-n {host} link set dev eth0 up")
            ip(f"-n {host} link set dev lo up")
            network.plug(rank)
        yield network


@dataclass(frozen=True)
class Worker:
    process: subprocess.Popen[bytes]
    folder: RunFolder
    log: Path

    def messages(self) -> str:
        return self.log.read_text("utf-8")


@contextmanager
def start_workers(network: Network, place: Path) -> Iterator[list[Worker]]:
    """Start or resume the run in `place` on every host, and kill what is left of it after the block."""
    place.mkdir(exist_ok=True)
    data = ["--train", DEMO / "train.txt", "--dev", DEMO / "dev.txt"]
    small = ["--units", 16, "--feature-dim", 16, "--char-filters", 16, "--epochs", EPOCHS, "--batch-size", 12]
    cluster = {"worker": [f"{address}:{PORT}" for address in ADDRESSES]}
    with ExitStack() as stack:
        workers = []
        for rank, host in enumerate(network.hosts):
            folder, log = RunFolder(place / f"host{rank}"), place / f"host{rank}.log"
            command = ["ip", "netns", "exec", host, *KERASCRF, "train", *data, *small, "--resume", "--out", folder.path]
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": rank}})
            process = subprocess.Popen(
                list(map(str, command)),
                stdout=subprocess.DEVNULL,
                stderr=stack.enter_context(log.open("wb")),
                env=os.environ | {"TF_CONFIG": config},
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            workers.append(Worker(process, folder, log))
        yield workers


def train_to_the_end(network: Network, place: Path) -> RunFolder:
    """Train until the model is exported, and give the chief's folder."""
    with start_workers(network, place) as workers:
        for worker in workers:
            assert worker.process.wait(RUN_SECONDS) == 0, worker.messages()
    chief, *others = workers
    assert not any(worker.folder.path.exists() for worker in others), "only the chief may write"
    return chief.folder


def train_until_cut(network: Network, place: Path, rank: int) -> None:
    """Cut that host's link in the middle of a run, and check how each worker stops."""
    with start_workers(network, place) as workers:
        chief, deadline = workers[0], time.monotonic() + RUN_SECONDS
        while f"epoch {CUT_AFTER_EPOCHS}/" not in chief.messages():
            assert chief.process.poll() is None and time.monotonic() < deadline, chief.messages()
            time.sleep(POLL_SECONDS)
        network.cut(rank)
        seconds = seconds_until_each_ends(workers)
    network.plug(rank)
    for number, worker in enumerate(workers):
        last_line = worker.messages().splitlines()[-1]
        print(f"  host {number} stops after {seconds[number]:.0f} s: {last_line}", flush=True)
    for number, worker in enumerate(workers):
        assert worker.process.returncode == 1 and "cannot be reached" in worker.messages(), worker.messages()
        assert seconds[number] < STOP_SECONDS, f"host {number} took too long"


def seconds_until_each_ends(workers: Sequence[Worker]) -> list[float]:
    """Wait for all workers, and give the time that each took. It is infinite for one that hangs."""
    began, seconds = time.monotonic(), [np.inf] * len(workers)
    while np.inf in seconds and (elapsed := time.monotonic() - began) < 3 * STOP_SECONDS:
        for number, worker in enumerate(workers):
            if worker.process.poll() is not None:
                seconds[number] = min(seconds[number], elapsed)
        time.sleep(POLL_SECONDS)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cut", type=int, nargs="+", choices=range(HOSTS), default=[1, 0], help="a run for each host; 0 is the chief"
    )
    given = parser.parse_args()
    with make_network() as network, tempfile.TemporaryDirectory() as scratch:
        unbroken = load_model(train_to_the_end(network, Path(scratch, "unbroken")).keras).get_weights()
        for number, rank in enumerate(given.cut):
            print(f"The link of host {rank} is cut after epoch {CUT_AFTER_EPOCHS} of {EPOCHS}.", flush=True)
            place = Path(scratch, f"cut{number}")
            train_until_cut(network, place, rank)
            folder = train_to_the_end(network, place)
            metrics = json.loads(folder.metrics.read_bytes())
            assert metrics["workers"] == HOSTS and metrics["resumed_from_step"] > 0
            for found, expected in zip(load_model(folder.keras).get_weights(), unbroken, strict=True):
                np.testing.assert_array_equal(found, expected)
            print(f"  resumed after step {metrics['resumed_from_step']}, it ends with the unbroken run's weights")


if __name__ == "__main__":
    main()
