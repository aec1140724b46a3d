"""Which workers train together, and which of them this process is."""

import json
import os
import re
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from kerascrf.errors import KerasCRFError
from kerascrf.terminal import quote

SLURM = ("SLURM_PROCID", "SLURM_STEP_NODELIST", "SLURM_STEP_TASKS_PER_NODE")
_EXAMPLE = '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'


@dataclass(frozen=True)
class Member:
    rank: int  # 0 is the chief
    addresses: tuple[str, ...] = ()  # of all workers, by rank; under Slurm, each worker works them out


def cores() -> list[int]:
    """Those that this process may use."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))


def find_member(strategy: str, workers: int) -> Member | None:
    """This process's place in the cluster that its environment describes, if it is to join one."""
    config = os.environ.get("TF_CONFIG", "").strip()
    member = _from_tf_config(config) if config not in ("", "{}") and strategy != "mirrored" else None
    if member and workers > 1:
        raise KerasCRFError("workers starts a cluster of its own, and TF_CONFIG names another. Leave one of them out.")
    if member or workers > 1 or strategy != "multi-worker":
        return member
    if not all(map(os.environ.get, SLURM)) or not os.environ[SLURM[0]].isdecimal():
        raise KerasCRFError(
            f"multi-worker needs TF_CONFIG, or the variables that Slurm's srun sets ({', '.join(SLURM)}). "
            "To try it on this machine alone, give --workers 2."
        )
    return Member(int(os.environ[SLURM[0]]))


def local_members(count: int) -> list[Member]:
    """A cluster on free ports of this machine."""
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
    return [Member(rank, tuple(f"127.0.0.1:{port}" for port in ports)) for rank in range(count)]


def _from_tf_config(text: str) -> Member:
    try:
        return _member(json.loads(text))
    except ValueError as error:
        cause = f"it is not JSON ({error})" if isinstance(error, json.JSONDecodeError) else error
        raise KerasCRFError(f"TF_CONFIG is malformed: {cause}. It should look like {_EXAMPLE}") from None


def _member(config: Any) -> Member:
    for part in ("cluster", "task"):
        if not isinstance(config, dict) or not isinstance(config.get(part), dict):
            raise ValueError(f'it has no object "{part}"')
    jobs, (job, index) = config["cluster"], map(config["task"].get, ("type", "index"))
    for name, listed in jobs.items():
        if name not in ("chief", "worker"):
            raise ValueError(f"it has the job {quote(name)}, and only a chief and workers take part")
        if not isinstance(listed, list) or len(listed) > 1 == (name == "chief"):
            raise ValueError(f"{name} must be a list of {'one address' if name == 'chief' else 'addresses'}")
    addresses = (*jobs.get("chief", ()), *jobs.get("worker", ()))
    for address in addresses:
        port = isinstance(address, str) and re.fullmatch(r"(?:[\w.-]+|\[[\w:.]+\]):([0-9]+)", address)
        if not port or not 0 < int(port[1]) < 2**16:
            raise ValueError(f"{quote(address)} is not an address of the form host:port")
        if addresses.count(address) > 1:
            raise ValueError(f"it has {quote(address)} twice")
    number = str(0 if index is None and job == "chief" else index)
    if not (isinstance(job, str) and number.isdecimal() and int(number) < len(jobs.get(job, ()))):
        raise ValueError(f"its task, of type {quote(job)} and index {quote(index)}, is not in its cluster")
    return Member(addresses.index(jobs[job][int(number)]), addresses)
