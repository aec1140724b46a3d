"""How training scales with workers, a core and one batch each, and the bytes that they send. It needs Linux."""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from measuring import KERASCRF

from kerascrf.run_folder import RunFolder
from kerascrf.training.checkpoints import parse


def loopback_bytes() -> int:
    return int(re.search(r"\blo: *(\d+)", Path("/proc/net/dev").read_text())[1])


def measure(train: Path, dev: Path, workers: int, batch: int, epochs: int) -> dict[str, float]:
    """The bytes are those of the last epoch, between two checkpoints, in which the run is stopped before its export."""
    cores = sorted(os.sched_getaffinity(0))[:workers]
    with tempfile.TemporaryDirectory() as out:
        options = ["--train", train, "--dev", dev, "--out", out, "--workers", workers, "--batch-size", batch * workers]
        command = list(map(str, [*KERASCRF, "train", *options, "--epochs", epochs + 1]))
        folder, marks = RunFolder(Path(out)), []
        with subprocess.Popen(
            command, stderr=subprocess.DEVNULL, preexec_fn=lambda: os.sched_setaffinity(0, cores)
        ) as run:
            for epoch in range(1, epochs + 1):
                while not (found := [x for x in folder.checkpoints() if int(x.stem.split("-")[-1]) == epoch]):
                    assert run.poll() is None, "the run failed"
                    time.sleep(0.01)
                marks.append((loopback_bytes(), parse(found[0].read_bytes())[0]["progress"]))
            run.terminate()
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
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=2)
    given = parser.parse_args()
    counts = (1, given.workers)
    rounds = [
        [measure(given.train, given.dev, n, given.batch, given.epochs) for n in counts] for _ in range(given.rounds)
    ]
    one, many = (
        {name: round(median(x[name] for x in side), 1) for name in side[0]} for side in zip(*rounds, strict=True)
    )
    print(
        json.dumps({"one": one, "many": many, "ratio": round(many["tokens_per_s"] / one["tokens_per_s"], 2)}, indent=2)
    )


if __name__ == "__main__":
    main()
