"""How a step is shared among devices and workers, and what the workers tell each other between steps."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from kerascrf._system.files import digest
from kerascrf.crf.scan import Tensor
from kerascrf.errors import KerasCRFError
from kerascrf.training.cluster import Member
from kerascrf.training.strategy import make_strategy

_GROUP = 2**20  # a key of collective operators that the strategy does not use
_BLOCK = 32  # rows
_REDUCE = tf.raw_ops.CollectiveReduceV2


class Replicas:
    """A step is cut into `shards`. A replica with a CPU to itself takes two: one XLA call keeps about one core busy."""

    def __init__(self, strategy: str = "auto", member: Member | None = None, local_workers: int = 1) -> None:
        self.strategy = make_strategy(strategy, member, local_workers)
        self.count = self.strategy.num_replicas_in_sync
        self.local = len(self.strategy.extended.worker_devices) if self.count > 1 else 1
        self.rank, self.workers = member.rank if member else 0, self.count // self.local
        self.packed = not tf.config.list_logical_devices("GPU")  # cuDNN takes one sentence a row
        self._instances: dict[tuple[int, ...], int] = {}
        self.each = 2 if self.packed and self.local == 1 else 1
        self.shards = self.count * self.each
        ids = self.rank * self.local + np.arange(self.local)
        self.own = (ids[:, None] + self.count * np.arange(self.each)).ravel()  # this worker's shards, by replica

    def sum(self, values: np.ndarray) -> np.ndarray:
        """The sum of every worker's whole numbers. Every worker must call it, with the same shape."""
        if self.workers == 1:
            return values
        instance = self._instances.setdefault(values.shape, len(self._instances))
        return self._collective(_REDUCE, values.astype(np.int64), 1 + instance, merge_op="Add", final_op="Id").numpy()

    def gather(self, rows: Tensor) -> Tensor:
        """In a graph: all replicas' rows [some, width], with rows of zeros between those of different workers.

        The strategy's own cannot stand in a loop, where an operator's instance must keep its shape. Here each size has
        its instance.
        """
        rows = tf.concat(self.strategy.experimental_local_results(rows), 0)
        if self.workers == 1:
            return rows
        count = tf.shape(rows)[0]
        blocks = self._collective(_REDUCE, [-(-count // _BLOCK)], 0, merge_op="Max", final_op="Id")[0]
        padded = tf.pad(rows, [(0, blocks * _BLOCK - count), (0, 0)])
        return tf.ensure_shape(self._collective(tf.raw_ops.CollectiveGatherV2, padded, _GROUP + blocks), rows.shape)

    def _collective(self, operator: Callable[..., Tensor], values: Tensor, instance: Tensor, **options: str) -> Tensor:
        with tf.device(f"/job:worker/task:{self.rank}/device:CPU:0"):
            keys = {"group_size": self.workers, "group_key": _GROUP, "instance_key": _GROUP + instance}
            return operator(input=values, ordering_token=[], **keys, **options)

    def any(self, flag: bool) -> bool:
        return bool(self.sum(np.array([flag]))[0])

    def share(self, content: bytes) -> bytes:
        """The chief's `content`; the others give none."""
        size = int(self.sum(np.array([len(content)]))[0])
        if self.workers == 1 or not size:
            return content
        return self.sum(np.frombuffer(content.ljust(size + -size % 8, b"\0"), np.int64)).tobytes()[:size]

    def agree(self, facts: Mapping[str, object]) -> None:
        """Raise, on every worker, unless all have the same facts."""
        for part in ({"version of kerascrf": list(facts)}, dict(facts) | {"devices": (self.local, self.packed)}):
            table = np.zeros((self.workers, len(part)), np.int64)
            table[self.rank] = [int(digest(value)[:15], 16) for value in part.values()]
            for rank, row in enumerate(table := self.sum(table)):
                if names := [name for name, same in zip(part, row == table[0], strict=True) if not same]:
                    raise KerasCRFError(
                        f"Worker {rank} differs from the chief in its {', '.join(names)}. Give every worker the same "
                        "data and settings."
                    )
