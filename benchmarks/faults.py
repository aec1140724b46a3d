"""Kill training with SIGKILL at seeded moments, and see that nothing is lost.

After each kill, every artifact and checkpoint that is present must be whole. Each run is resumed until it ends, and
must then have the very weights of an unbroken one.
"""

import argparse
import os
import random
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from measuring import KERASCRF

import kerascrf
from kerascrf._system.files import DRAFT
from kerascrf._system.run_folder import RunFolder
from kerascrf.model.storage import load_model
from kerascrf.training.checkpoints import parse
from kerascrf.training.splits import DEMO

# In the order in which a run meets them: what to wait for, and the most seconds to wait after that.
MOMENTS = {
    "starting": ("logs", 5.0),
    "training": ("checkpoints/step-*", 0.3),
    "saving": (f"checkpoints/{DRAFT}*/*.npz", 0.002),
    "saving the model": (f"{DRAFT}*/model.keras", 0.05),
    "exporting": ("model.keras", 5.0),
    "writing the artifacts": (f"{DRAFT}*/1", 1.0),
}
A_RUN = ["starting", *["training"] * 3, *["saving"] * 3, *list(MOMENTS)[3:]]


def command(out: Path, workers: int) -> list[str]:
    data = ["--train", DEMO / "train.txt", "--dev", DEMO / "dev.txt", "--out", out, "--workers", workers]
    small = ["--units", 16, "--feature-dim", 16, "--char-filters", 16, "--epochs", 12, "--batch-size", 8]
    return list(map(str, [*KERASCRF, "train", *data, *small, "--checkpoint-seconds", 0]))


def kill_at(moment: str, out: Path, workers: int, rng: random.Random) -> None:
    pattern, most = MOMENTS[moment]
    stamps: Callable[[], set[tuple[Path, int]]] = lambda: {(x, x.stat().st_mtime_ns) for x in out.glob(pattern)}  # noqa: E731
    before = set() if moment == "starting" else stamps()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command(out, workers), "--resume"], start_new_session=True, **quiet) as process:
        while process.poll() is None:
            try:
                if stamps() - before:
                    break
            except FileNotFoundError:  # a draft has gone meanwhile
                continue
            time.sleep(0.001)
        time.sleep(rng.uniform(0, most))
        assert process.poll() is None, f"the run ended, with status {process.returncode}, before it was {moment}"
        os.killpg(process.pid, signal.SIGKILL)


def check_whole(folder: RunFolder) -> list[str]:
    """Open everything that is present. Gives its names."""
    readers: dict[str, Callable[[Path], object]] = {
        "checkpoints/*.npz": lambda path: parse(path.read_bytes()),
        "checkpoints/best.keras": load_model,
        "model.keras": load_model,
        "model.onnx": lambda path: kerascrf.load(path).tag([["Ada"]]),
        "saved_model/*": lambda path: tf.saved_model.load(str(path)),
    }
    found = [(path, read) for pattern, read in readers.items() for path in sorted(folder.path.glob(pattern))]
    for path, read in found:
        read(path)
    return [path.name for path, _ in found]


def finished_weights(out: Path, workers: int) -> list[np.ndarray]:
    subprocess.run([*command(out, workers), "--resume"], capture_output=True, check=True)
    assert not list(out.rglob(f"{DRAFT}*"))
    return load_model(out / "model.keras").get_weights()


def trial(place: Path, runs: Sequence[Sequence[str]], workers: int = 1, seed: int = 0) -> None:
    rng, unbroken = random.Random(seed), finished_weights(place / "unbroken", workers)
    for number, moments in enumerate(runs, 1):
        folder = RunFolder(place / f"run-{number}")
        for moment in moments:
            kill_at(moment, folder.path, workers, rng)
            print(
                f"run {number}, killed while {moment}; whole: {', '.join(check_whole(folder)) or 'nothing'}", flush=True
            )
        for expected, found in zip(unbroken, finished_weights(folder.path, workers), strict=True):
            np.testing.assert_array_equal(found, expected)
        print(f"run {number} ends with the weights of the unbroken run; whole: {', '.join(check_whole(folder))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help=f"each is killed {len(A_RUN)} times")
    parser.add_argument("--moments", nargs="+", choices=MOMENTS, default=A_RUN, help="at which to kill each run")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as place:
        trial(Path(place), [given.moments] * given.runs, given.workers, given.seed)


if __name__ == "__main__":
    main()
