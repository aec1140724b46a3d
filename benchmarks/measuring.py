"""Timing a call, a whole training command, and the jobs of another process."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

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


def train(
    out: Path, files: Callable[[], Mapping[str, Path]], flags: Sequence[str], checkout: Path | None = None
) -> Figures:
    """Run the training command, of this package or of another `checkout`, and give the run's metrics.

    A run that had been stopped goes on, and then has no time for the whole command.
    """
    command = [*KERASCRF, "train", "--resume", f"--out={out}", *flags]
    command += [f"--{split}={path}" for split, path in files().items()]
    is_unbroken = not out.exists()
    whole = seconds(partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True, env=_importing(checkout)))
    timing = {"command_seconds": whole if is_unbroken else None, "cores": len(cores())}
    return json.loads((out / "metrics.json").read_text()) | timing


class Worker:
    """Runs a script in a process of its own, which idles until asked, so that the timings of several interleave.

    The script answers each line of JSON with another. With `checkout`, it imports the package from that folder.
    """

    def __init__(self, command: Sequence[str | Path], checkout: Path | None = None) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, text=True, env=_importing(checkout), **pipes)

    def answer(self) -> Any:
        assert self.process.stdout
        return json.loads(self.process.stdout.readline() or sys.exit("a worker failed; its message is above"))

    def ask(self, **request: Any) -> Any:
        print(json.dumps(request, default=os.fspath), file=self.process.stdin, flush=True)
        return self.answer()

    def close(self) -> None:
        """End the script's input, and wait for it to exit."""
        self.process.communicate()


def _importing(checkout: Path | None) -> dict[str, str] | None:
    """Give the environment in which Python takes the package from this folder, and not from the current one."""
    if checkout is None:
        return None
    search_path = os.pathsep.join(map(str, (checkout, Path(__file__).parent)))
    return os.environ | {"PYTHONPATH": search_path, "PYTHONSAFEPATH": "1"}
