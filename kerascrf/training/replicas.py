"""Sharing a step among devices and workers, and exchanging values between the workers."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from kerascrf._system import machine
from kerascrf._system.files import digest
from kerascrf.crf.scan import Tensor
from kerascrf.errors import KerasCRFError
from kerascrf.text.packing import StepShape
from kerascrf.training.cluster import Member
from kerascrf.training.strategy import make_strategy

MIN_SHARD_SLOTS = 50  # with fewer, adding a shard's gradient to the others' costs what its core gains
_GROUP_KEY = 2**20  # of collective operators; the strategy does not use it
_GATHER_BLOCK_ROWS = 32  # gathered rows are padded to a multiple of this
_DIGEST_DIGITS = 15  # hexadecimal ones that fit an int64
_ALL_REDUCE, _ALL_GATHER = tf.raw_ops.CollectiveReduceV2, tf.raw_ops.CollectiveGatherV2


class Shards(NamedTuple):
    """The parts into which a step's rows are cut, each of which is one call."""

    total: int  # over all workers
    own: np.ndarray  # the indices of this worker's, replica by replica


class Replicas:
    """Holds the distribution strategy, and says which shards of a step this worker computes.

    A worker is a process, and a replica is one of its devices. Every worker must call the methods that exchange
    values, in the same order.

    Args:
        strategy: the setting of that name.
        member: this worker's place in a cluster, if it is in one.
        local_workers: how many logical CPU devices share the work in this process.

    Attributes:
        count: the replicas of all workers.
        per_worker: the replicas of each worker.
        on_gpu: whether the replicas are GPUs.
        cores: how many shards a replica can work on at once, on the worker that has the fewest CPU cores.
    """

    def __init__(self, strategy: str = "auto", member: Member | None = None, local_workers: int = 1) -> None:
        self.strategy = make_strategy(strategy, member, local_workers)
        self.count = self.strategy.num_replicas_in_sync
        self.per_worker = len(self.strategy.extended.worker_devices) if self.count > 1 else 1
        self.workers = self.count // self.per_worker
        self.rank = member.rank if member else 0
        self.on_gpu = bool(tf.config.list_logical_devices("GPU"))
        self.cores = 1 if self.on_gpu else max(1, machine.full_speed_cores() // self.per_worker)
        self._instance_of_shape: dict[tuple[int, ...], int] = {}

    def share_out(self, layout: StepShape) -> Shards:
        """Cut compiled steps into shards: one for each of a replica's cores, as far as the rows can feed them.

        One XLA call keeps little more than one core busy. A smaller shard costs more for each token, so a replica
        takes the fewest shards that give each as few rows as its cores allow.
        """
        rows = math.ceil(layout.rows / self.count)  # of one replica
        most = max(1, min(self.cores, rows * layout.width // MIN_SHARD_SLOTS))
        return self.shards(math.ceil(rows / math.ceil(rows / most)))

    def shards(self, per_replica: int) -> Shards:
        """Give each replica so many shards of a step."""
        own_replicas = self.rank * self.per_worker + np.arange(self.per_worker)
        own = (own_replicas[:, None] + self.count * np.arange(per_replica)).ravel()
        return Shards(self.count * per_replica, own)

    def describe(self) -> str:
        """Name the devices for a message, such as "the CPU" or "4 GPUs of 2 workers"."""
        if self.count == 1:
            return "the GPU" if self.on_gpu else "the CPU"
        devices = f"{self.count} GPUs" if self.on_gpu else f"{self.count} CPU replicas"
        return devices if self.workers == 1 else f"{devices} of {self.workers} workers"

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Sum an array of integers over the workers, each of which gives one of the same shape."""
        if self.workers == 1:
            return values
        instance = self._instance_of_shape.setdefault(values.shape, 1 + len(self._instance_of_shape))
        return self._collective(_ALL_REDUCE, values.astype(np.int64), instance, merge_op="Add", final_op="Id").numpy()

    def gather(self, rows: Tensor) -> Tensor:
        """Concatenate all replicas' rows [some, width] in a graph, with rows of zeros between different workers'.

        The strategy's own `gather` cannot stand in a loop, where an operator's instance must keep its shape. Here each
        size has its instance.
        """
        rows = tf.concat(self.strategy.experimental_local_results(rows), 0)
        if self.workers == 1:
            return rows
        count = tf.shape(rows)[0]
        own_blocks = (count + _GATHER_BLOCK_ROWS - 1) // _GATHER_BLOCK_ROWS
        blocks = self._collective(_ALL_REDUCE, [own_blocks], 0, merge_op="Max", final_op="Id")[0]
        padded = tf.pad(rows, [(0, blocks * _GATHER_BLOCK_ROWS - count), (0, 0)])
        return tf.ensure_shape(self._collective(_ALL_GATHER, padded, _GROUP_KEY + blocks), rows.shape)

    def any(self, flag: bool) -> bool:
        """Tell whether any worker's flag is set."""
        return bool(self.sum(np.array([flag]))[0])

    def broadcast(self, content: bytes) -> bytes:
        """Give every worker the chief's `content`. The others pass empty bytes."""
        size = int(self.sum(np.array([len(content)]))[0])
        if self.workers == 1 or not size:
            return content
        padding = -size % np.dtype(np.int64).itemsize
        words = np.frombuffer(content.ljust(size + padding, b"\0"), np.int64)
        return self.sum(words).tobytes()[:size]

    def check_agreement(self, facts: Mapping[str, object]) -> None:
        """Raise a `KerasCRFError` on every worker, unless all have the same facts and the same kind of devices.

        Their CPUs may differ. All must cut a step alike, so each then counts on the fewest `cores` that any has.
        """
        self._compare({"version of kerascrf": list(facts)})  # first, or the next exchange might differ in its shape
        self._compare({**facts, "devices": (self.per_worker, self.on_gpu)})
        is_own_rank = np.arange(self.workers) == self.rank
        self.cores = int(self.sum(is_own_rank * self.cores).min())

    def _compare(self, facts: Mapping[str, object]) -> None:
        digests = np.zeros((self.workers, len(facts)), np.int64)
        digests[self.rank] = [int(digest(value)[:_DIGEST_DIGITS], 16) for value in facts.values()]
        digests = self.sum(digests)
        for rank, differs in enumerate(digests != digests[0]):
            if differs.any():
                names = ", ".join(np.array(list(facts))[differs])
                raise KerasCRFError(
                    f"Worker {rank} differs from the chief in its {names}. "
                    "Give every worker the same data and settings."
                )

    def _collective(self, operator: Callable[..., Tensor], values: Tensor, instance: Tensor, **options: str) -> Tensor:
        keys = {"group_size": self.workers, "group_key": _GROUP_KEY, "instance_key": _GROUP_KEY + instance}
        with tf.device(f"/job:worker/task:{self.rank}/device:CPU:0"):
            return operator(input=values, ordering_token=[], **keys, **options)
