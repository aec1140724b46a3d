"""Which workers train together, and which of them this process is."""

import itertools
import json
import logging
import os
import re
import socket
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from kerascrf._system.terminal import quote
from kerascrf.errors import KerasCRFError

log = logging.getLogger(__name__)

JOIN_MINUTES = 10  # how long the workers of a cluster wait for one that has not started
SLURM = ("SLURM_PROCID", "SLURM_STEP_NODELIST", "SLURM_STEP_TASKS_PER_NODE")
_EXAMPLE = '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'
_CHIEF_JOBS = ("chief", "master")  # Google Cloud uses both names
_TRAINING_JOBS = (*_CHIEF_JOBS, "worker")
_ADDRESS = re.compile(r"(?:[\w.-]+|\[[\w:.]+\]):(?P<port>[0-9]+)")

# A Slurm job's number picks one of these blocks of ports, so that jobs on one node seldom meet.
_SLURM_FIRST_PORT = 20_000
_SLURM_PORT_BLOCKS = 200
_SLURM_BLOCK_SIZE = 60


@dataclass(frozen=True)
class Member:
    """A process's place in a cluster of two or more workers."""

    rank: int  # 0 is the chief
    addresses: tuple[str, ...]  # host:port of all workers, by rank

    @property
    def is_chief(self) -> bool:
        """Whether this is the worker that writes the run folder."""
        return self.rank == 0

    @property
    def on_loopback(self) -> bool:
        """Whether the whole cluster is on this machine's loopback interface."""
        return all(address.startswith(("127.", "localhost:", "[::1]:")) for address in self.addresses)

    def endpoint(self, rank: int) -> tuple[str, int]:
        """Give the host and the port of the worker of that rank, as sockets take them."""
        host, _, port = self.addresses[rank].rpartition(":")
        return host.strip("[]"), int(port)


def find_member(strategy: str, workers: int) -> Member | None:
    """Find this process's place in the cluster that its environment describes. None if it is to train alone.

    An evaluator task has no part in training, so it ends here with `SystemExit(0)`.

    Args:
        strategy: the setting. "mirrored" ignores TF_CONFIG, and only "multi-worker" reads Slurm's variables.
        workers: the setting, which must be 1 in a cluster.
    """
    config = os.environ.get("TF_CONFIG", "").strip()
    if config not in ("", "{}") and strategy != "mirrored":
        member = _from_tf_config(config)
    elif strategy == "multi-worker" and workers == 1:
        member = _from_slurm()
    else:
        member = None
    if member and workers > 1:
        raise KerasCRFError("workers trains on this machine alone, and TF_CONFIG names a cluster. Leave one out.")
    return member


def local_members(count: int) -> list[Member]:
    """Make the members of a cluster on free loopback ports of this machine."""
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
    return [Member(rank, tuple(f"127.0.0.1:{port}" for port in ports)) for rank in range(count)]


def _from_tf_config(text: str) -> Member | None:
    """Read the value of TF_CONFIG. None if it describes a single machine."""
    try:
        config = json.loads(text)
    except json.JSONDecodeError as error:
        raise _malformed(f"it is not JSON ({error})") from None
    if not isinstance(config, dict):
        raise _malformed('it has no object "cluster"')
    cluster, task = _object_in(config, "cluster"), _object_in(config, "task")
    job, index = task.get("type"), task.get("index")
    if job == "evaluator":
        log.info("This task is an evaluator, and has nothing to do: the workers score the dev sentences themselves.")
        sys.exit(0)

    addresses = _training_addresses(cluster)
    is_first = job in _CHIEF_JOBS or not task or str(index) == "0"
    if not addresses and is_first:
        return None
    if not addresses:
        raise _malformed('it has no object "cluster" that names any workers')
    if not task and len(addresses) == 1:
        return None
    if not task:
        raise _malformed('it has no object "task"')

    number = "0" if index is None and job in _CHIEF_JOBS else str(index)
    listed = (cluster.get(job) or []) if job in _TRAINING_JOBS else []
    if not number.isdecimal() or int(number) >= len(listed):
        raise _malformed(f"its task, of type {quote(job)} and index {quote(index)}, is not in its cluster")
    rank = addresses.index(listed[int(number)])
    return Member(rank, addresses) if len(addresses) > 1 else None


def _object_in(config: dict[str, Any], key: str) -> dict[str, Any]:
    """Give the JSON object under `key`, or an empty one. A job on a single machine may lack both cluster and task."""
    value = config.get(key) or {}
    if not isinstance(value, dict):
        raise _malformed(f'it has no object "{key}"')
    return value


def _training_addresses(cluster: dict[str, Any]) -> tuple[str, ...]:
    """List the addresses of the tasks that train, with the chief's first."""
    jobs = {name: listed for name, listed in cluster.items() if listed and name != "evaluator"}
    for name, listed in jobs.items():
        if name not in _TRAINING_JOBS:
            raise KerasCRFError(
                f"TF_CONFIG has the job {quote(name)}, and only a chief and workers can train. "
                "Make those machines workers, or leave them out."
            )
        if not isinstance(listed, list):
            raise _malformed(f"{name} must be a list of addresses")
    chiefs = [address for name in _CHIEF_JOBS for address in jobs.get(name, [])]
    if len(chiefs) > 1:
        raise _malformed("the chief must have one address")
    addresses = (*chiefs, *jobs.get("worker", []))
    for address in addresses:
        match = _ADDRESS.fullmatch(address) if isinstance(address, str) else None
        if not match or not 0 < int(match["port"]) < 2**16:
            raise _malformed(f"{quote(address)} is not an address of the form host:port")
        if addresses.count(address) > 1:
            raise _malformed(f"it has {quote(address)} twice")
    return addresses


def _malformed(cause: str) -> KerasCRFError:
    return KerasCRFError(f"TF_CONFIG is malformed: {cause}. It should look like {_EXAMPLE}")


def _from_slurm() -> Member | None:
    """Read Slurm's variables. TensorFlow's resolver fails without GPUs, and sorts node10 before node9."""
    rank, node_list, tasks_per_node = (os.environ.get(name, "") for name in SLURM)
    if not (rank.isdecimal() and node_list and tasks_per_node):
        raise KerasCRFError(
            f"multi-worker needs TF_CONFIG, or the variables that Slurm's srun sets ({', '.join(SLURM)}). "
            "To try it on this machine alone, give --workers 2."
        )
    job = os.environ.get("SLURM_JOB_ID", "")
    block = int(job) % _SLURM_PORT_BLOCKS if job.isdecimal() else 0
    first_port = _SLURM_FIRST_PORT + block * _SLURM_BLOCK_SIZE
    try:
        nodes = zip(_expand_node_list(node_list), _expand_task_counts(tasks_per_node), strict=True)
        addresses = tuple(f"{host}:{first_port + task}" for host, count in nodes for task in range(count))
    except ValueError:
        raise KerasCRFError(f"{SLURM[1]} and {SLURM[2]} do not describe a cluster. Start the run with srun.") from None
    if int(rank) >= len(addresses):
        raise KerasCRFError(f"{SLURM[0]} is {rank}, but the job has {len(addresses)} tasks. Start the run with srun.")
    return Member(int(rank), addresses) if len(addresses) > 1 else None


def _expand_node_list(text: str) -> list[str]:
    """List the hosts in Slurm's short form: "node[09-10],gpu" is node09, node10 and gpu."""
    hosts: list[str] = []
    for pattern in re.split(r",(?![^\[]*\])", text):  # at the commas outside brackets
        parts = re.split(r"\[(.*?)\]", pattern)  # plain text and the content of brackets, in turn
        choices = [_expand_ranges(part) if place % 2 else [part] for place, part in enumerate(parts)]
        hosts += ["".join(chosen) for chosen in itertools.product(*choices)]
    return hosts


def _expand_ranges(text: str) -> list[str]:
    """List the numbers in ranges, with their leading zeros: "08-10,12" is 08, 09, 10 and 12."""
    numbers: list[str] = []
    for item in text.split(","):
        first, _, last = item.partition("-")
        numbers += [str(number).zfill(len(first)) for number in range(int(first), int(last or first) + 1)]
    return numbers


def _expand_task_counts(text: str) -> list[int]:
    """List the number of tasks on each node: "2(x3),1" is 2, 2, 2 and 1."""
    counts: list[int] = []
    for item in text.split(","):
        count, _, repeats = item.removesuffix(")").partition("(x")
        counts += [int(count)] * int(repeats or 1)
    return counts
