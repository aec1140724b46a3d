"""The `tf.distribute` strategy for a setting. Make it before any operator has run."""

import json
import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import tensorflow as tf
from tensorflow.python.distribute.cluster_resolver import slurm_cluster_resolver as slurm

from kerascrf.cluster import SLURM, Member
from kerascrf.errors import KerasCRFError
from kerascrf.terminal import first_line, printable

log = logging.getLogger(__name__)
JOIN_MINUTES = 10


def make_strategy(name: str, member: Member | None) -> tf.distribute.Strategy:
    if member and (len(addresses := member.addresses or slurm_addresses()) > 1 or member.rank):
        return _join(addresses, member.rank)
    gpus = tf.config.list_physical_devices("GPU")
    if len(gpus) > 1 or (gpus and name == "mirrored"):
        return tf.distribute.MirroredStrategy()
    if name != "mirrored":
        return tf.distribute.get_strategy()
    halves = [tf.config.LogicalDeviceConfiguration()] * 2
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
    return tf.distribute.MirroredStrategy([device.name for device in tf.config.list_logical_devices("CPU")])


def slurm_addresses() -> list[str]:
    """TensorFlow's own resolver fails without GPUs, and sorts node10 before node9, so only its parsers are used."""
    job = os.environ.get("SLURM_JOB_ID", "")
    first_port = 20_000 + (int(job) if job.isdecimal() else 0) % 200 * 60  # so that jobs on one node seldom meet
    try:
        hosts, tasks = slurm.expand_hostlist(os.environ[SLURM[1]]), slurm.expand_tasks_per_node(os.environ[SLURM[2]])
        return [
            f"{host}:{first_port + task}" for host, count in zip(hosts, tasks, strict=True) for task in range(count)
        ]
    except ValueError:
        raise KerasCRFError(f"{SLURM[1]} and {SLURM[2]} do not describe a cluster. Start the run with srun.") from None


def _join(addresses: Sequence[str], rank: int) -> tf.distribute.Strategy:
    if rank >= len(addresses):
        raise KerasCRFError(f"{SLURM[0]} is {rank}, but the job has {len(addresses)} tasks. Start the run with srun.")
    task = {"type": "worker", "index": rank}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": list(addresses)}, "task": task})
    log.info("Worker %d of %d, at %s, waits for the others.", rank, len(addresses), printable(addresses[rank]))
    joined: Future[tf.distribute.Strategy] = Future()

    def start() -> None:
        try:
            joined.set_result(tf.distribute.MultiWorkerMirroredStrategy())
        except Exception as error:
            joined.set_exception(error)

    threading.Thread(target=start, daemon=True).start()
    deadline = time.monotonic() + 60 * JOIN_MINUTES
    if all(x.startswith(("127.", "localhost:", "[::1]:")) for x in addresses):
        _keep_to_loopback(joined)
    try:
        return joined.result(deadline - time.monotonic())
    except TimeoutError:
        raise KerasCRFError(
            f"Not all {len(addresses)} workers have joined in {JOIN_MINUTES} minutes. See that each is running, with "
            "the same cluster, and that its port can be reached."
        ) from None
    except (tf.errors.OpError, RuntimeError) as error:
        cause = f"The worker at {addresses[rank]} cannot join the others: {first_line(error)}."
        raise KerasCRFError(printable(f"{cause} See that its port is free, and start all workers again.")) from None


def _keep_to_loopback(joined: Future[tf.distribute.Strategy]) -> None:
    """TensorFlow listens on every interface, whatever its address says, and runs any graph that it is sent."""
    while sys.platform == "linux":
        ended = joined.done()
        for descriptor in Path("/proc/self/fd").iterdir():
            with suppress(OSError), socket.fromfd(int(descriptor.name), socket.AF_INET6, socket.SOCK_STREAM) as port:
                if port.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    ended = True
                    port.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
                    return
        if ended:
            break
        time.sleep(0.002)
    if not (joined.done() and joined.exception()):
        log.warning("On this system the workers' ports, which have no authentication, are open to the network.")
