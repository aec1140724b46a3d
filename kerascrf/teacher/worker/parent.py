"""The child's end of the pipes that `kerascrf.teacher.child` describes."""

import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NoReturn, Self, TextIO


class Parent:
    def __init__(self, events: TextIO) -> None:
        self._events = events
        self._patient = False
        self.wants_stop = False

    @classmethod
    def connect(cls) -> tuple[Self, dict[str, Any]]:
        """Move the pipes out of the libraries' reach, and read the task's arguments."""
        requests, parent = os.fdopen(os.dup(0), "rb"), cls(os.fdopen(os.dup(1), "w"))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which decides
        signal.signal(signal.SIGTERM, lambda *_: parent._stop())
        arguments = json.loads(requests.readline())
        threading.Thread(target=parent._watch, args=[requests], daemon=True).start()
        return parent, arguments

    def send(self, **event: Any) -> None:
        self._events.write(json.dumps(event) + "\n")
        self._events.flush()

    def begin(self, title: str, total: int, unit: str, done: int = 0) -> None:
        """Start a progress bar."""
        self.send(bar={"desc": title, "total": total, "initial": done, "unit": unit, "unit_scale": total >= 10_000})

    def progress(self, done: int, remark: str = "") -> None:
        self.send(done=done, remark=remark)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Within this, a request to stop only sets `wants_stop`, so that the work can be saved."""
        self._patient = True
        try:
            yield
        finally:
            self._patient = False
        if self.wants_stop:
            self._stop()

    def _stop(self) -> None:
        self.wants_stop = True
        if not self._patient:
            try:
                self.send(error={"mendable": "The teacher's process was told to stop. Go on with --resume."})
            finally:
                os._exit(1)

    def _watch(self, requests: BinaryIO) -> None:
        while requests.read(1):
            self._stop()
        os._exit(1)  # at once, since a resumed run may be about to use the same files


def leave(status: int) -> NoReturn:
    """Python's own exit would wait for the lock on the pipe that is being watched."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def first_line(error: BaseException) -> str:
    """Libraries explain themselves over many lines, and a message has room for one."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")
