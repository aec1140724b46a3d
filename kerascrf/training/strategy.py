"""Making the `tf.distribute` strategy that the settings ask for, which must happen before any operator has run."""

import json
import logging
import os
import socket
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import tensorflow as tf

from kerascrf._system.terminal import first_line, printable
from kerascrf.errors import KerasCRFError
from kerascrf.training.cluster import JOIN_MINUTES, Member

log = logging.getLogger(__name__)

_MIRRORED_CPU_DEVICES = 2
_PROXY_VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy")  # gRPC sends everything through the first that is set
_PORT_CHECK_SECONDS = 0.002


def make_strategy(name: str, member: Member | None, local_workers: int) -> tf.distribute.Strategy:
    """Make the strategy for the settings `strategy` and `workers`, or join the cluster of `member`.

    Local workers are logical devices of one process. As processes they would each need a TensorFlow server, which
    listens on every interface, whatever its address says, and runs any graph that it is sent.
    """
    if member:
        return _join(member)
    if local_workers > 1:
        return _mirrored_on_cpu(local_workers)
    gpus = tf.config.list_physical_devices("GPU")
    if len(gpus) > 1 or (gpus and name == "mirrored"):
        return _mirrored_on("GPU")
    if name == "mirrored":
        return _mirrored_on_cpu(_MIRRORED_CPU_DEVICES)
    return tf.distribute.get_strategy()


def _mirrored_on_cpu(count: int) -> tf.distribute.Strategy:
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * count)
    return _mirrored_on("CPU")


def _mirrored_on(device_type: str) -> tf.distribute.Strategy:
    """Mirror over all logical devices of a type. They are named, or TF_CONFIG would choose them."""
    return tf.distribute.MirroredStrategy([device.name for device in tf.config.list_logical_devices(device_type)])


def _join(member: Member) -> tf.distribute.Strategy:
    """Start this worker's server and wait for the others'. Call it only in a child: it changes the environment."""
    addresses, address = member.addresses, member.addresses[member.rank]
    task = {"type": "worker", "index": member.rank}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": list(addresses)}, "task": task})
    for name in _PROXY_VARIABLES:
        os.environ.pop(name, None)
    log.warning(
        "Warning: port %d has no authentication, and whoever reaches it can run code here. Keep the network private.",
        member.endpoint(member.rank)[1],
    )
    joined: Future[tf.distribute.Strategy] = Future()

    def start() -> None:
        try:
            joined.set_result(tf.distribute.MultiWorkerMirroredStrategy())
        except Exception as error:
            joined.set_exception(error)

    threading.Thread(target=start, daemon=True).start()
    deadline = time.monotonic() + 60 * JOIN_MINUTES
    if member.on_loopback and sys.platform == "linux":
        _keep_to_loopback(joined)
    try:
        return joined.result(deadline - time.monotonic())
    except TimeoutError:
        raise KerasCRFError(
            f"Not all {len(addresses)} workers have joined in {JOIN_MINUTES} minutes. See that each is running, with "
            "the same cluster, and that its port can be reached."
        ) from None
    except (tf.errors.OpError, RuntimeError) as error:
        cause = f"The worker at {address} cannot join the others: {first_line(error)}."
        raise KerasCRFError(printable(f"{cause} See that its port is free, and start all workers again.")) from None


def _keep_to_loopback(joined: Future[tf.distribute.Strategy]) -> None:
    """Bind the server's port to the loopback device as soon as it opens. Until then it is open on every interface."""
    while True:
        is_last_look = joined.done()
        # `fromfd` would leak its copy of a descriptor that is no socket.
        for descriptor in filter(Path.is_socket, Path("/proc/self/fd").iterdir()):
            with suppress(OSError), socket.fromfd(int(descriptor.name), socket.AF_INET6, socket.SOCK_STREAM) as port:
                if port.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    is_last_look = True  # stop polling, even if binding fails
                    port.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
                    return
        if is_last_look:
            return
        time.sleep(_PORT_CHECK_SECONDS)
