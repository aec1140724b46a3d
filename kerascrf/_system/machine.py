"""What this machine offers a process."""

import logging
import math
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from kerascrf._system.terminal import printable

log = logging.getLogger(__name__)

_DRIVER_SECONDS = 20  # nvidia-smi takes some seconds where the driver must wake several GPUs
_CGROUP = Path("/sys/fs/cgroup")
# They hold the CPU time that a Linux container gets in a period, and then that period: in cgroups v2, and in v1.
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])
_HIDING_ALL_GPUS = ("", "-1")  # as values of CUDA_VISIBLE_DEVICES


def cores() -> list[int]:
    """List the numbers of the CPU cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def full_speed_cores() -> int:
    """Estimate how many threads can run at once, none of them slowed by the others.

    Of more than two logical cores, half are usually hyperthreads or efficiency cores. And a container may see all of
    its host's, yet get the time of only a few.
    """
    logical = len(cores())
    count = logical if logical <= 2 else max(2, logical // 2)
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such cgroup, or no limit
            quota, period = map(int, " ".join((_CGROUP / name).read_text() for name in names).split())
            if quota > 0:
                count = min(count, math.ceil(quota / period))
    return count


def nvidia_gpus() -> list[str]:
    """Name the GPUs that NVIDIA's driver lists, unless the user has hidden them all. This needs no CUDA library."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in _HIDING_ALL_GPUS:
        return []
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        listed = subprocess.run(command, capture_output=True, check=True, errors="replace", timeout=_DRIVER_SECONDS)
    except (OSError, subprocess.SubprocessError):  # no driver, or one that finds no GPU
        return []
    return listed.stdout.strip().splitlines()


def warn_of_idle_gpu() -> None:
    """Say how to train on this machine's NVIDIA GPU, if it has one. Call it when TensorFlow has found none."""
    gpus = nvidia_gpus()
    if not gpus:
        return
    remedy = "If it lacks the CUDA libraries, add them with: pip install 'kerascrf[gpu]'"
    if sys.platform == "win32":
        remedy = "On Windows it needs WSL 2. There, add the CUDA libraries with: pip install 'kerascrf[gpu]'"
    log.warning("Warning: training is on the CPU, since TensorFlow cannot use the %s. %s", printable(gpus[0]), remedy)
