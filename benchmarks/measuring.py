"""Timing a call, and a whole training command."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from kept import Figures

from kerascrf._system.machine import cores

KERASCRF = [sys.executable, "-m", "kerascrf"]


def seconds(work: Callable[[], object], rounds: int = 1) -> float:
    """The median."""

    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return median(once() for _ in range(rounds))


def train(out: Path, files: Callable[[], Mapping[str, Path]], flags: Sequence[str]) -> Figures:
    """The run's metrics. One that had been stopped goes on, and then has no time for the whole command."""
    command = [*KERASCRF, "train", "--resume", f"--out={out}", *flags]
    command += [f"--{split}={path}" for split, path in files().items()]
    unbroken, whole = not out.exists(), seconds(partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True))
    timing = {"command_seconds": whole if unbroken else None, "cores": len(cores())}
    return json.loads((out / "metrics.json").read_text()) | timing
