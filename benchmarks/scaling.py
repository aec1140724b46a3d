"""How training scales with workers, a core and one batch each, and the bytes that they send. It needs Linux."""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from measuring import KERASCRF

from kerascrf._system.machine import cores
from kerascrf._system.run_folder import RunFolder
from kerascrf.training.checkpoints import parse
from kerascrf.training.cluster import local_members


def loopback_bytes() -> int:
    return int(re.search(r"\blo: *(\d+)", Path("/proc/net/dev").read_text())[1])


@contextmanager
def running(command: list[str], workers: int, local: bool) -> Iterator[list[subprocess.Popen[bytes]]]:
    """Run the command as a cluster on loopback, or else with --workers, and stop it after the block."""
    used = cores()[:workers]
    if local or workers == 1:
        launches = [([*command, f"--workers={workers}"], used, {})]
    else:
        cluster = {"worker": local_members(workers)[0].addresses}
        configs = [{"cluster": cluster, "task": {"type": "worker", "index": rank}} for rank in range(workers)]
        launches = [
            (command, [core], {"TF_CONFIG": json.dumps(config)}) for core, config in zip(used, configs, strict=True)
        ]
    with ExitStack() as stack:
        processes = []
        for arguments, own_cores, environment in launches:
            pin = partial(os.sched_setaffinity, 0, own_cores)
            process = subprocess.Popen(
                arguments, stderr=subprocess.DEVNULL, env=os.environ | environment, preexec_fn=pin
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.terminate)
        yield processes


def measure(train: Path, dev: Path, workers: int, batch: int, epochs: int, local: bool) -> dict[str, float]:
    """Time the last epoch and count its bytes, between two checkpoints. The run is stopped before its export."""
    with tempfile.TemporaryDirectory() as out:
        options = ["--train", train, "--dev", dev, "--out", out, "--batch-size", batch * workers]
        command = list(map(str, [*KERASCRF, "train", *options, "--epochs", epochs + 1]))
        folder, marks = RunFolder(Path(out)), []
        with running(command, workers, local) as processes:
            for epoch in range(1, epochs + 1):
                while not (found := [x for x in folder.checkpoints() if int(x.stem.split("-")[-1]) == epoch]):
                    assert all(process.poll() is None for process in processes), "the run failed"
                    time.sleep(0.01)
                marks.append((loopback_bytes(), parse(found[0].read_bytes())[0]["progress"]))
    (sent_before, before), (sent, last) = marks[-2:]
    steps = last["step"] - before["step"]
    return {
        "tokens_per_s": last["tokens_per_s"],
        "ms_a_step": 1e3 * (last["seconds"] - before["seconds"]) / steps,
        "bytes_a_step_and_worker": (sent - sent_before) / steps / workers,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("dev", type=Path)
    parser.add_argument("--batch", type=int, default=256, help="sentences a step for each worker")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--local", action="store_true", help="time `train --workers` instead of a cluster on loopback")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=2)
    given = parser.parse_args()
    counts = (1, given.workers)
    rounds = [
        [measure(given.train, given.dev, n, given.batch, given.epochs, given.local) for n in counts]
        for _ in range(given.rounds)
    ]
    one, many = (
        {name: round(median(x[name] for x in side), 1) for name in side[0]} for side in zip(*rounds, strict=True)
    )
    print(
        json.dumps({"one": one, "many": many, "ratio": round(many["tokens_per_s"] / one["tokens_per_s"], 2)}, indent=2)
    )


if __name__ == "__main__":
    main()
